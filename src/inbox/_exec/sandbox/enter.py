"""The script that starts a confined program: `enter.py FOLDER MODE ARGUMENT... -- PROGRAM...`.

It runs at every start, so it imports nothing of inbox and little else.
"""

# The `signal` module would double the time that this script takes.
import _signal  # type: ignore[import-not-found]
import os
import sys

# From linux/landlock.h. The calls have the same numbers on every architecture.
_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_RUN, _WRITE, _READ, _LIST, _TRUNCATE, _IOCTL, _CONNECT = (1 << bit for bit in (0, 1, 2, 3, 14, 15, 16))
_OF_A_FILE = _RUN | _WRITE | _READ | _TRUNCATE | _IOCTL | _CONNECT
_ABSTRACT_SOCKETS, _SIGNALS = 1, 2
_NO_NEW_PRIVILEGES = 38
_CAPABILITIES_VERSION = 0x20080522


def _call(function: str, *arguments: int | bytes | None) -> int:
    import ctypes

    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    if (result := int(getattr(ctypes.CDLL(None, use_errno=True), function)(*words))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _packed(size: int, *numbers: int) -> bytes:
    return b"".join(each.to_bytes(size, sys.byteorder) for each in numbers)


def landlock_version() -> int:
    try:
        return _call("syscall", _CREATE, None, 0, 1)
    except (OSError, ImportError):
        return 0


def _landlock(rules: list[str]) -> None:
    version = landlock_version()
    handled = (1 << (17 if version >= 9 else 16 if version >= 5 else 15)) - 1
    scopes = _ABSTRACT_SOCKETS | _SIGNALS if version >= 6 else 0
    ruleset = _call("syscall", _CREATE, _packed(8, handled, 0, scopes), 24, 0)
    rights = {"l": _LIST, "r": _RUN | _READ | _LIST, "w": handled}
    for rule in rules:
        try:
            path = os.open(rule[1:], os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        if allowed := rights[rule[0]] & (handled if os.path.isdir(rule[1:]) else _OF_A_FILE):
            _call("syscall", _ADD_RULE, ruleset, 1, _packed(8, allowed) + _packed(4, path), 0)
        os.close(path)
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    # Root's capabilities would open other ways, such as making a device.
    _call("capset", _packed(4, _CAPABILITIES_VERSION, 0), bytes(24))
    _call("syscall", _RESTRICT, ruleset, 0)


def _seatbelt(rules: list[str]) -> None:
    import nono_py  # type: ignore[import-not-found,unused-ignore]

    allowed, modes = nono_py.CapabilitySet(), nono_py.AccessMode
    for kind, path in ((rule[0], rule[1:]) for rule in rules):
        if kind != "l" and (os.path.isdir(path) or os.path.isfile(path)):
            allow = allowed.allow_path if os.path.isdir(path) else allowed.allow_file
            allow(path, modes.READ_WRITE if kind == "w" else modes.READ)
    nono_py.apply(allowed)


def _watch(status: str, *options: str) -> None:
    """Returns in a child. The parent writes down how that ended, which bubblewrap blurs."""
    # Abstract sockets, such as X11's, belong to the network and not to the file system.
    if "networked" in options and landlock_version() >= 6:
        _call("syscall", _RESTRICT, _call("syscall", _CREATE, _packed(8, 0, 0, _ABSTRACT_SOCKETS), 24, 0), 0)
    # Signals to the group are for the program.
    before = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
    if not (child := os.fork()):
        _signal.pthread_sigmask(_signal.SIG_SETMASK, before)
        return
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        with open(status, "wb") as file:
            file.write(b"%d" % code)
    finally:
        os._exit(code if code >= 0 else 128 - code)


def _main(folder: str, mode: str, *rest: str) -> None:
    arguments, words = list(rest[: rest.index("--")]), list(rest[rest.index("--") + 1 :])
    if mode == "watch":
        _watch(*arguments)
    else:
        {"landlock": _landlock, "seatbelt": _seatbelt}[mode](arguments)
    # Python ignores these, which a program would inherit.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.chdir(folder)
        os.environ["PWD"] = folder  # bubblewrap has set it to `/`, and OpenCode goes by it
        os.execvp(words[0], words)
    except OSError as error:
        print(f"inbox: could not start {words[0]} in the sandbox: {error.strerror}", file=sys.stderr)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    _main(*sys.argv[1:])
