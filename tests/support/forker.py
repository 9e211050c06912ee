"""Loads inbox once, and forks an `inbox` command for each request that comes over its stdin, a socket.

A request is four descriptors: a channel and the command's three streams. The channel brings the command's
words, folder, environment and constants, and takes back its process id and then its exit code.
"""

import gc
import json
import os
import pkgutil
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module

from inbox._cli import main


def load(packages):
    for package in (import_module(f"inbox.{each}") for each in packages):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    gc.freeze()


def become(words, folder, env, constants, streams):
    for name, value in constants.items():
        module, _, constant = name.rpartition(".")
        assert hasattr(sys.modules[module], constant), name
        setattr(sys.modules[module], constant, value)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = words
    main.run()


def attend(descriptor, *streams):
    with socket.socket(fileno=descriptor) as channel:
        with channel.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if not (pid := os.fork()):
            channel.close()
            become(*request, streams)
        for each in streams:
            os.close(each)
        channel.sendall(b"%d\n" % pid)
        channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def serve():
    requests = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if not os.fork():
            try:
                requests.close()
                attend(*descriptors)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        for each in descriptors:
            os.close(each)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


if __name__ == "__main__":
    load(sys.argv[1:])
    serve()
