import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from inbox._input.files import write_atomically


def test_a_file_is_replaced_through_its_link_and_keeps_its_mode(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o764)
    link.symlink_to(real)
    with write_atomically(link, new_mode=0o600) as file:
        file.write(b"new")
        file.flush()
        assert real.read_text() == "old"
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o764)
    with write_atomically(tmp_path / "fresh", new_mode=0o600):
        pass
    assert stat.S_IMODE((tmp_path / "fresh").stat().st_mode) == 0o600
    assert sorted(os.listdir(tmp_path)) == ["fresh", "link", "real"]


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        with write_atomically(pipe) as file:
            file.write(b"through")
    assert received.result() == b"through"
    assert pipe.is_fifo()


def test_a_folder_is_not_taken_for_a_file(tmp_path):
    for path in (tmp_path, f"{tmp_path}/missing/"):
        with pytest.raises(IsADirectoryError), write_atomically(path):
            pass
    assert os.listdir(tmp_path) == []


def test_an_artifact_that_does_not_fit_leaves_the_old_file(tmp_path):
    (old := tmp_path / "report.txt").write_text("old")
    program = (
        "import resource, sys; from inbox._input.files import save; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); save(sys.argv[1], bytes(5000))"
    )
    failed = subprocess.run([sys.executable, "-c", program, old], capture_output=True, text=True, check=False)
    assert "cannot write --output" in failed.stderr
    assert (old.read_text(), os.listdir(tmp_path)) == ("old", ["report.txt"])
