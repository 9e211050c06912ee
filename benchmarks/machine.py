"""The hardware and versions behind a set of figures."""

from __future__ import annotations

import platform
import re
import sqlite3
import subprocess
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

import psutil

import inbox
from benchmarks import postgres_server


def is_installed_wheel() -> bool:
    return Path(inbox.__file__).is_relative_to(sysconfig.get_path("purelib"))


def file_system(folder: Path) -> str:
    mounts = [
        each for each in psutil.disk_partitions(all=True) if folder.resolve().is_relative_to(each.mountpoint)
    ]
    return max(reversed(mounts), key=lambda each: len(each.mountpoint)).fstype


def _processor() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()


def describe(folder: Path) -> str:
    hardware = (
        f"{psutil.cpu_count()} cores of {_processor()}, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()} {platform.release().partition('-')[0]}, {file_system(folder)}"
    )
    versions = [
        f"inbox {inbox.__version__}",
        f"Python {platform.python_version()}",
        f"SQLite {sqlite3.sqlite_version}",
    ]
    if postgres := postgres_server.version():
        versions.append(f"PostgreSQL {postgres}")
    versions += [f"{name} {version(name)}" for name in ("psycopg", "SimpleBroker", "huey", "Procrastinate")]
    return f"{hardware}; {', '.join(versions)}"
