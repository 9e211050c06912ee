"""python -m benchmarks [NAME ...] [--quick | --write]"""

from __future__ import annotations

import argparse
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from types import ModuleType

from rich.console import Console

from benchmarks import (
    ceiling,
    contention,
    cycles,
    idle,
    landing,
    machine,
    pace,
    paths,
    plans,
    postgres,
    report,
    runner,
    search,
    serving,
    size,
    startup,
    upkeep,
    waking,
)
from benchmarks.figures import NotRun
from benchmarks.measuring import Run

# Each has a title for a docstring, and `measure(run)`, which yields its figures.
_BENCHMARKS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        startup,
        waking,
        idle,
        cycles,
        contention,
        size,
        paths,
        landing,
        search,
        upkeep,
        plans,
        runner,
        pace,
        postgres,
        serving,
        ceiling,
    )
}
_OPEN_FILES = 4096  # for hundreds of children and their connections


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure inbox beside its baselines. Databases go in TMPDIR.",
        epilog="\n".join(f"{name:12}{module.__doc__}" for name, module in _BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the benchmarks to run (default: all)")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--quick", action="store_true", help="small sizes and few samples: rough figures")
    form.add_argument("--write", action="store_true", help="put the figures in docs/performance.md")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in _BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(_BENCHMARKS)}")
    for flaw in _flaws():
        if arguments.write:
            parser.error(flaw)
        print(f"warning: {flaw}", file=sys.stderr)
    return arguments


def _flaws() -> list[str]:
    flaws = []
    if not machine.is_installed_wheel():
        flaws.append("inbox is not installed from a wheel here; use make bench")
    if machine.file_system(Path(tempfile.gettempdir())) in ("tmpfs", "ramfs"):
        flaws.append(f"{tempfile.gettempdir()} is in memory, so no commit is durable; set TMPDIR to a disk")
    return flaws


def _run(module: ModuleType, quick: bool, described: str) -> report.Section:
    with tempfile.TemporaryDirectory(prefix="inbox-bench-") as folder:
        try:
            return report.Section(module.__doc__, described, list(module.measure(Run(Path(folder), quick))))
        except NotRun as reason:
            return report.Section(module.__doc__, described, [], str(reason))


def main() -> int:
    arguments = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers and files are cleared away
    for name in [name for name in os.environ if name.startswith(("INBOX_", "BROKER_", "PG", "GIT_"))]:
        del os.environ[name]
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(soft, _OPEN_FILES), hard), hard))
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 170)
    described = machine.describe(Path(tempfile.gettempdir()))
    console.print(described)

    sections, failed = {}, []
    for name in dict.fromkeys(arguments.names or _BENCHMARKS):
        print(f"{name} ... ", end="", file=sys.stderr, flush=True)
        start = time.monotonic()
        try:
            sections[name] = _run(_BENCHMARKS[name], arguments.quick, described)
        except KeyboardInterrupt:
            report.show(console, sections)
            raise
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"{time.monotonic() - start:.0f} s", file=sys.stderr)
    report.show(console, sections)
    if arguments.quick:
        console.print("These are rough figures, at smaller sizes than the targets name.")
    if arguments.write:
        report.write(sections, list(_BENCHMARKS))
        console.print(f"Wrote {report.PAGE}.")
    if failed:
        console.print(f"[bold red]Failed, with no figures: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
