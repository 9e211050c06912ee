"""A private PostgreSQL server, reached directly or through an added delay."""

from __future__ import annotations

import itertools
import runpy
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.children import Child
from benchmarks.figures import NotRun
from benchmarks.measuring import expect, milliseconds, seconds
from benchmarks.proxy import DelayingProxy

ADDED_DELAY_SECONDS = 0.002
# Loaded by its path, since the package around it needs pytest.
_cluster = runpy.run_path(str(Path(__file__).resolve().parent.parent / "tests" / "support" / "cluster.py"))


class Server:
    """Has PostgreSQL's default settings, but for the number of connections. Ends when `stack` closes."""

    def __init__(self, stack: ExitStack) -> None:
        if _cluster["find_binaries"]() is None:
            raise NotRun("PostgreSQL is not installed")
        self._port = stack.enter_context(_cluster["Cluster"](durable=True, max_connections=600)).port
        for setting in ("fsync", "synchronous_commit"):
            expect(self.query("postgres", f"SHOW {setting}") == "on", f"{setting} to be on")
        proxy = Child(stack, DelayingProxy, self._port, ADDED_DELAY_SECONDS)
        self._proxy_port = proxy.call("port")
        proxy.begin("serve")
        self._numbers = itertools.count()

    def url(self, database: str, delayed: bool = False) -> str:
        return f"postgresql://postgres@127.0.0.1:{self._proxy_port if delayed else self._port}/{database}"

    def query(self, database: str, sql: str) -> Any:
        """The first value, if the statement returns any."""
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchone()[0] if cursor.description else None

    def new_database(self) -> str:
        name = f"bench_{next(self._numbers)}"
        self.query("postgres", f"CREATE DATABASE {name}")
        return name


def round_trip_ms(url: str) -> float:
    with psycopg.connect(url, autocommit=True) as connection:
        return milliseconds([seconds(connection.execute, "SELECT 1") for _ in range(100)])


def version() -> str | None:
    binaries = _cluster["find_binaries"]()
    return binaries and subprocess.check_output([binaries / "postgres", "--version"], text=True).split()[2]
