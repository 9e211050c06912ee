"""Showing figures on the terminal, and keeping the current ones in the docs."""

from __future__ import annotations

import dataclasses
import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.figures import COLUMNS, Figure

_ROOT = Path(__file__).resolve().parent.parent
# What the page is made from, so that a run of one benchmark can rewrite it.
_STORE = _ROOT / "benchmarks" / "figures.json"
PAGE = _ROOT / "docs" / "performance.md"
_BEGIN, _END = "<!-- figures: begin -->\n", "<!-- figures: end -->\n"
_PUBLISHED = 4  # of the columns: targets are for the terminal only
_COLOURS = {"met": "green", "missed": "bold red"}


@dataclass(frozen=True)
class Section:
    """One benchmark's outcome."""

    title: str
    machine: str
    figures: list[Figure]
    not_run: str = ""  # the reason, if there are no figures


def show(console: Console, sections: Mapping[str, Section]) -> None:
    table = Table(*COLUMNS, box=box.SIMPLE_HEAD)
    for column in (1, 3):
        table.columns[column].justify = "right"
    for name, section in sections.items():
        table.add_row(f"[bold]{name}: {section.title}".replace("`", ""))
        for figure in section.figures:
            what, *cells, verdict = figure.cells()
            table.add_row(
                f"  {what}".replace("`", ""), *cells, f"[{_COLOURS.get(verdict, 'yellow')}]{verdict}"
            )
        if section.not_run:
            table.add_row(f"  [yellow]not run: {section.not_run}")
        table.add_section()
    console.print(table)
    verdicts = [figure.verdict for each in sections.values() for figure in each.figures if figure.target]
    console.print(f"{verdicts.count('met')} of {len(verdicts)} targets met.")


def _stored() -> dict[str, Section]:
    stored = json.loads(_STORE.read_text(encoding="utf-8")) if _STORE.exists() else {}
    return {
        name: Section(**{**fields, "figures": [Figure.from_dict(each) for each in fields["figures"]]})
        for name, fields in stored.items()
    }


def _markdown(sections: Mapping[str, Section]) -> str:
    machines: dict[str, list[str]] = {}
    rows = [COLUMNS[:_PUBLISHED], ["---", "--:", "---", "--:"]]
    for name, section in sections.items():
        rows.append([f"**{section.title}** (`{name}`)", *[""] * (_PUBLISHED - 1)])
        rows += [figure.cells()[:_PUBLISHED] for figure in section.figures]
        if section.not_run:
            rows.append([f"Not run: {section.not_run}", *[""] * (_PUBLISHED - 1)])
        else:
            machines.setdefault(section.machine, []).append(f"`{name}`")
    notes = [
        textwrap.fill(
            f"{'Measured' if len(machines) == 1 else ', '.join(names) + ': measured'} on {machine}.", 110
        )
        for machine, names in machines.items()
    ]
    return "\n\n".join([*notes, "\n".join(f"| {' | '.join(cells)} |" for cells in rows)])


def write(fresh: Mapping[str, Section], order: Sequence[str]) -> None:
    """Replace the figures of the benchmarks that ran, and keep the others."""
    before, begin, rest = PAGE.read_text(encoding="utf-8").partition(_BEGIN)
    _, end, after = rest.partition(_END)
    if not end:
        raise SystemExit(f"{PAGE} needs the lines {_BEGIN.strip()} and {_END.strip()} around its figures.")
    known = _stored()
    known |= {name: section for name, section in fresh.items() if section.figures or name not in known}
    sections = {name: known[name] for name in order if name in known}
    as_data = {name: dataclasses.asdict(section) for name, section in sections.items()}
    _STORE.write_text(json.dumps(as_data, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    PAGE.write_text(f"{before}{begin}\n{_markdown(sections)}\n\n{end}{after}", encoding="utf-8")
