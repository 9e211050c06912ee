"""What is plainly not work, and what only looks like it."""

import pytest

from inbox._clones.leftovers import HUGE_BYTES, classify

FILE, LINK = 0o100644, 0o120000
HEADER = b"-----BEGIN OPENSSH " + b"PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("path", "mode", "size", "start", "named"),
    [
        ("api/.env", FILE, 1, b"", "api/.env"),
        (".env.local", FILE, 1, b"", ".env.local"),
        (".env.example", FILE, 1, b"", None),
        ("env.py", FILE, 1, b"", None),
        ("deploy", FILE, 1, HEADER + b"\r\nmade-up", "deploy"),
        ("parse.py", FILE, 1, b'START = "' + HEADER + b'"\n', None),
        ("id_rsa.pub", FILE, 1, b"", None),
        ("src/till.py.orig", FILE, 1, b"", "src/till.py.orig"),
        ("nohup.out", FILE, 1, b"", "nohup.out"),
        ("tests/fixtures/patch.rej", FILE, 1, b"", None),
        ("web/node_modules/a/b.js", FILE, 1, b"", "web/node_modules/"),
        ("env/pyvenv.cfg", FILE, 1, b"", "env/"),
        ("a/__pycache__/b.pyc", FILE, 1, b"", "a/__pycache__/"),
        ("a/link", LINK, 1, b"../b", None),
        ("a/link", LINK, 1, b"../../b", "a/link"),
        ("link", LINK, 1, b"/etc/hosts", "link"),
        ("data", FILE, HUGE_BYTES, b"", None),
        ("data", FILE, HUGE_BYTES + 1, b"", "data"),
    ],
)
def test_a_file_is_told_by_its_path_mode_size_and_start(path, mode, size, start, named):
    found = classify(path, mode, size, start)
    assert (found and found.path) == named
