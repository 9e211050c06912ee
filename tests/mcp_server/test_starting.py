"""What a user sees when the server cannot start."""

import pytest


@pytest.mark.parametrize("module", ["mcp", "jsonschema"])
def test_without_the_extra_the_error_says_how_to_install_it(sqlite_cli, tmp_path, module):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules[{module!r}] = None")
    error = sqlite_cli("mcp", env={"PYTHONPATH": str(tmp_path)}).error(30, "invalid_input")
    assert "pip install" in error["hint"] and "[mcp]" in error["hint"]


@pytest.mark.parametrize("words", [("--project", "nowhere"), ("--agent", "two words")])
def test_bad_settings_stop_it_at_once_and_stay_off_the_protocols_stream(sqlite_cli, words):
    answer = sqlite_cli.text("mcp", *words)
    assert (answer.code, answer.stdout) == (30, "")
    assert words[1] in answer.stderr
