"""Runs a command in a session of its own, keeps its output bounded, and ends all that it started."""

from __future__ import annotations

import io
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

from inbox._exec.output import Capture, censored, with_last_line
from inbox._exec.trace import Trace
from inbox._exec.watchdog import WATCHDOG, ProcessTree, start_apart

# Gets the name of a stream, and each piece of it as it comes.
Listener = Callable[[str, bytes], None]

# Between SIGTERM and SIGKILL.
GRACE_SECONDS = 3.0
# How long what the command left behind, such as a `tee`, may go on writing.
_DRAIN_SECONDS = 0.5
_POLL_SECONDS = 0.02
_STOP_POLL_SECONDS = 0.1
# A character that is replaced takes three bytes, and a check's record holds 64 KiB.
_END_BYTES = 20 << 10
# Unlike the default, it needs no file descriptor, so running out of them cannot cost any output.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


@dataclass(frozen=True)
class Finished:
    """How a command ended. `code` is None if it timed out, was stopped or could not start."""

    code: int | None
    # In words, such as "Exit 1" or "Timed out after 60 s".
    cause: str
    # The end of its stdout and stderr together.
    output: str
    stopped: bool = False
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def summary(self) -> str:
        return with_last_line(self.cause, self.output)


@dataclass(frozen=True)
class Launch:
    """A program, or a shell command, with all that it takes to start it."""

    command: list[str] | str
    folder: str | None = None
    env: dict[str, str] | None = None
    # Secrets, and what replaces each in the output.
    hide: Mapping[str, str] = field(default_factory=dict)
    trace: Trace | None = None


def start(launch: Launch, stderr: int = subprocess.PIPE) -> subprocess.Popen[bytes]:
    """Once the command has ended, the caller clears the launch's trace."""
    try:
        process = start_apart(launch.command, launch.folder, launch.env, subprocess.PIPE, stderr)
    except OSError:
        if launch.trace:
            launch.trace.clear()
        raise
    if launch.trace:
        launch.trace.started(process.pid)
    return process


def capture(
    launch: Launch, stdin: bytes = b"", timeout_seconds: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run a command for its exact output. One whose time is up is killed. Raises `OSError` like `Process`."""
    with start(launch) as process:
        WATCHDOG.allow(process.pid, float("inf"))
        try:
            out, said = process.communicate(stdin, timeout_seconds)
        except subprocess.TimeoutExpired as late:
            out, said = late.stdout or b"", late.stderr or b""
        finally:
            ProcessTree(process.pid).kill()
            WATCHDOG.forget(process.pid)
            code = process.wait()
            if launch.trace:
                code = launch.trace.code(code)
                launch.trace.clear()
    return subprocess.CompletedProcess(launch.command, code, out, said)


def run(
    launch: Launch,
    *,
    timeout_seconds: float = float("inf"),
    idle_seconds: float = float("inf"),
    stop: Callable[[], object] = lambda: False,
    hurry: threading.Event | None = None,
    on_start: Callable[[Process], None] | None = None,
    on_output: Listener | None = None,
) -> Finished:
    """Run a command with an empty stdin until it exits, its time is up, or `stop` returns true.

    `on_start` may tie the command's life to a lease, with `Process.allow`. `Process` explains the rest.
    """
    exited, deadline = threading.Event(), time.monotonic() + timeout_seconds
    try:
        process = Process(
            launch,
            only_the_end=True,
            on_exit=exited.set,
            on_output=on_output,
        )
    except OSError as error:
        return Finished(None, f"Could not start ({error.strerror or error})", "")
    cause = f"Timed out after {timeout_seconds:g} s"
    try:
        if on_start:
            on_start(process)
        process.feed(io.BytesIO())
        while not (exited.wait(_STOP_POLL_SECONDS) or stop() or time.monotonic() > deadline):
            if time.monotonic() > process.heard_at + idle_seconds:
                cause = f"Silent for {idle_seconds:g} s"
                break
        has_exited = process.has_exited()
    finally:
        process.finish(hurry)
    output = process.stdout.end(_END_BYTES)
    if has_exited:
        return Finished(process.code, process.cause, output)
    if stop():
        return Finished(None, "Stopped", output, stopped=True)
    return Finished(None, cause, output, timed_out=True)


class Process:
    """A running command. Call `feed`, then always `finish`, and `discard` once its output is used."""

    def __init__(
        self,
        launch: Launch,
        *,
        only_the_end: bool = False,
        on_exit: Callable[[], None] = lambda: None,
        on_output: Listener | None = None,
    ) -> None:
        """Raises `OSError` if the command cannot be started.

        With `only_the_end`, stderr joins stdout and nothing is written to disk.
        """
        self._hide = {os.fsencode(secret): os.fsencode(instead) for secret, instead in launch.hide.items()}
        self.stdout, self.stderr = Capture("stdout", only_the_end), Capture("stderr")
        self._on_exit, self._on_output = on_exit, on_output
        stderr = subprocess.STDOUT if only_the_end else subprocess.PIPE
        self._process = start(launch, stderr)
        self._trace = launch.trace
        self._code: int | None = None
        self._over = False
        self._lock = threading.Lock()
        self.allow(float("inf"))
        # When it last printed anything, by `time.monotonic`.
        self.heard_at = time.monotonic()
        pipes = ((self._process.stdout, self.stdout), (self._process.stderr, self.stderr))
        self._readers = [_in_background(self._read, pipe, capture) for pipe, capture in pipes if pipe]
        _in_background(self._reap)

    @property
    def code(self) -> int | None:
        seen = self._process.returncode
        if self._code is not None or seen is None:
            return self._code
        return self._trace.code(seen) if self._trace else seen

    @property
    def cause(self) -> str:
        """How it ended, in words."""
        assert self.code is not None
        if self.code >= 0:
            return f"Exit {self.code}"
        return f"Killed by {next((each.name for each in signal.Signals if each == -self.code), 'a signal')}"

    def has_exited(self) -> bool:
        """Asks the kernel, since after a freeze the thread that reaps it may not have had its turn yet."""
        if self.code is None and not hasattr(os, "waitid"):  # Windows, and macOS before Python 3.13
            return self._process.poll() is not None
        if self.code is None:
            try:
                if os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
                    return False
            except ChildProcessError:
                pass  # reaped just now
            self._process.wait()
        return True

    def allow(self, seconds: float) -> None:
        """Unless this is called again within `seconds`, the command is killed."""
        with self._lock:
            if not self._over:
                WATCHDOG.allow(self._process.pid, seconds)

    def feed(self, source: IO[bytes]) -> None:
        """Write all of stdin, without waiting for the command to read it."""
        _in_background(self._write, self._process.stdin, source)

    def finish(self, hurry: threading.Event | None = None) -> None:
        """End the command if it still runs, and whatever it left running. Then its output is complete."""
        if self.code is not None:
            self._join_readers(_DRAIN_SECONDS)
        tree, hurry = ProcessTree(self._process.pid), hurry or threading.Event()
        if self.code is None or tree.members():
            deadline = time.monotonic() + GRACE_SECONDS
            tree.terminate()
            while tree.members() and time.monotonic() < deadline and not hurry.wait(_POLL_SECONDS):
                pass
            tree.kill()
        self._process.wait()
        self._code = self.code
        with self._lock:
            self._over = True
            WATCHDOG.forget(self._process.pid)
        if self._trace:
            self._trace.clear()
        self._join_readers(_DRAIN_SECONDS if sys.platform == "win32" else 60)

    def discard(self) -> None:
        self.stdout.discard()
        self.stderr.discard()

    def _join_readers(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for reader in self._readers:
            reader.join(max(deadline - time.monotonic(), 0))

    def _reap(self) -> None:
        self._process.wait()
        self._on_exit()

    def _write(self, pipe: IO[bytes], source: IO[bytes]) -> None:
        # The command need not read its stdin, and the source may be closed once it has ended.
        with pipe, suppress(OSError, ValueError):
            while rest := memoryview(source.read(1 << 20)):
                while rest:
                    rest = rest[pipe.write(rest) :]

    def _read(self, pipe: IO[bytes], capture: Capture) -> None:
        chunks = self._chunks(pipe)
        for secret, instead in self._hide.items():
            chunks = censored(chunks, secret, instead)
        for chunk in chunks:
            self.heard_at = time.monotonic()
            capture.add(chunk)
            if self._on_output:
                self._on_output(capture.name, chunk)

    def _chunks(self, pipe: IO[bytes]) -> Iterator[bytes]:
        with pipe, _Selector() as selector:
            if sys.platform != "win32":
                selector.register(pipe, selectors.EVENT_READ)
            while True:
                # A daemon may hold the pipe for ever, so the end is one last read.
                is_last = self._over
                if sys.platform == "win32" or selector.select(0 if is_last else 0.2):
                    if not (chunk := os.read(pipe.fileno(), 1 << 20)):
                        return
                    yield chunk
                if is_last:
                    return


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
