"""Starts commands for `programs.py` and reports their time and peak memory.

The kernel counts a parent's memory into its child's peak. So this runs as a bare interpreter that
imports nothing, and is smaller than anything it measures.
"""

import marshal
import os
import sys
import time


def serve() -> None:
    while sys.stdin.buffer.peek(1):
        words, environment, stdin, output = marshal.load(sys.stdin.buffer)
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, descriptor := os.open(output, os.O_WRONLY | os.O_CREAT, 0o600), 1),
            (os.POSIX_SPAWN_DUP2, descriptor, 2),
        ]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(words[0], words, environment, file_actions=streams), 0)
        seconds = time.perf_counter() - start
        os.close(descriptor)
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        marshal.dump((os.waitstatus_to_exitcode(status), seconds, peak_bytes), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
