"""The variables and settings that each role gets."""

import pytest

from inbox._exec.sandbox import Role
from inbox._exec.sandbox.home import without_secrets

OUTSIDE = {
    "AWS_SECRET_ACCESS_KEY": "made-up-cloud-key",
    "PROVIDER_API_KEY": "made-up-provider-key",
    "PIP_INDEX_URL": "https://me:made-up@index.invalid/simple",
    "GOPROXY": "https://me:made-up@go.invalid,direct",
    "UV_INDEX_CORP_PASSWORD": "made-up-password",
    "npm_config__authToken": "made-up-token",
    "https_proxy": "http://me:made-up-proxy@proxy.invalid:1",
    "LANG": "C.UTF-8",
}


@pytest.fixture(autouse=True)
def _outside(monkeypatch):
    for name, value in OUTSIDE.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (Role.CHECK, {"LANG"}),
        (Role.AGENT, {"LANG", "https_proxy", "PIP_INDEX_URL", "GOPROXY"}),
        (Role.PREPARE, {"LANG", "https_proxy", "PIP_INDEX_URL", "GOPROXY"}),
    ],
)
def test_each_role_has_its_allow_list(scene, role, names):
    out = scene.out("env", role)
    assert {line.partition("=")[0] for line in out.splitlines()} & set(OUTSIDE) == names
    assert "made-up" not in out


def test_a_secret_that_is_passed_on_shows_in_no_output_or_command_line(any_scene):
    launch = any_scene.launch("true", Role.AGENT, keep=("PROVIDER_*",))
    launch.trace.clear()
    assert launch.env["PROVIDER_API_KEY"] == "made-up-provider-key" and "made-up" not in str(launch.command)
    assert any_scene.out("echo $PROVIDER_API_KEY", Role.AGENT, keep=("PROVIDER_*",)) == "[PROVIDER_API_KEY]"


def test_a_granted_variable_reaches_a_check(scene):
    assert scene.open(keep=("AWS_*",)).out("echo ${#AWS_SECRET_ACCESS_KEY}") == "17"


def test_the_reach_sets_variables_and_the_path(any_scene):
    any_scene.script("home/state/one/clone/tools/mine", "echo $WORD")
    assert any_scene.out("mine", env={"WORD": "set"}, path=("tools",)) == "set"


@pytest.mark.parametrize("role", [Role.PREPARE, Role.AGENT])
def test_whoever_installs_has_settings_without_credentials(scene, role):
    scene.write("home/.npmrc", "registry=https://npm.invalid/\n//npm.invalid/:_authToken=made-up\n")
    scene.write("home/.cargo/config.toml", '[registry]\ndefault = "corp"\ntoken = "made-up"\n')
    out = scene.out("cat ~/.npmrc ~/.cargo/config.toml", role)
    assert out == 'registry=https://npm.invalid/\n[registry]\ndefault = "corp"'


def test_granted_settings_keep_their_credentials(scene):
    scene.open(read=(scene.write("home/.npmrc", "_authToken=made-up\n"),))
    assert scene.out("cat ~/.npmrc", Role.PREPARE) == "_authToken=made-up"


def test_settings_are_not_written_through_a_link(scene):
    scene.write("home/.npmrc", "fund=false\n")
    home = scene.state / "lasting"
    scene.out(f"ln -sf {scene.home}/.ssh/key ~/.npmrc", Role.PREPARE, home=home)
    assert scene.out("cat ~/.npmrc", Role.PREPARE, home=home) == "fund=false"
    assert (scene.home / ".ssh/key").read_text() == "made-up-key"


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (
            "_auth=S\n//a.invalid/:_password=S\n@x:registry=https://a.invalid/",
            "@x:registry=https://a.invalid/",
        ),
        ("//a.invalid:8/p/:_authToken = S\n; _authToken=S\nfund=false", "fund=false"),
        ("\ufeff_authToken=S\r\nfund=false\r\n", "fund=false"),
        (
            "url =\n  https://u:S@a.invalid/\n  https://S@b.invalid/?t=S",
            "url =\n  https://a.invalid/\n  https://b.invalid/",
        ),
        ("url = https://u:S@S@a.invalid/ # S", "url = https://a.invalid/"),
        (
            'npmRegistries:\n  "//a.invalid":\n    npmAuthToken: S\nx: 1',
            'npmRegistries:\n  "//a.invalid":\nx: 1',
        ),
        ("npmAuthToken: >-\n  S\nnpmAuthIdent: S\nx: 1", "x: 1"),
        ('"//a.invalid/:_authToken" "S"\nregistry "https://a.invalid"', 'registry "https://a.invalid"'),
        ('a = { index = "i", token = "S" }\nb.token = "S"\nc = 1', "c = 1"),
        ('token = """\nS\n"""\nc = 1', "c = 1"),
        ('[http-basic.corp]\npassword = "S"', "[http-basic.corp]"),
    ],
)
def test_credentials_are_taken_out_of_settings(given, kept):
    assert without_secrets(given) == f"{kept}\n"


def test_settings_that_cannot_be_understood_are_left_out():
    assert without_secrets("_authToken=S\n".encode("utf-16-le").decode()) == ""
