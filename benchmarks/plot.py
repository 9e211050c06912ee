"""One bar for each target, scaled so that all targets fall on one line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Patch

from benchmarks.figures import Figure, amount

_COLOURS = {"met": "#3b7fb6", "missed, within the limit": "#e9b044", "missed": "#c8452f"}
_LONGEST_BAR = 2.0


def _cost(figure: Figure) -> float:
    """The share of what the target allows. A rate counts by its inverse, so less is always better."""
    used, allowed = figure.judged, figure.target.bound
    if figure.target.relation == "≥":
        used, allowed = allowed, used
    return used / allowed if allowed else _LONGEST_BAR * bool(used)


def _outcome(figure: Figure) -> str:
    measured = amount(figure.value, figure.unit)
    return measured if figure.target.absolute else f"{measured} ({amount(figure.ratio)}× vs {figure.against})"


def draw(groups: Mapping[str, Sequence[Figure]], path: Path) -> None:
    lines: list[str | Figure] = []
    for title, figures in groups.items():
        if judged := [figure for figure in figures if figure.target]:
            lines += [title, *judged]
    height = 0.25 * len(lines) + 1.5
    canvas = Canvas(figsize=(11.5, height))
    axes = canvas.add_axes((0.31, 0.85 / height, 0.29, 1 - 1.5 / height))

    def put(row: float, left: float, text: str, **style: object) -> None:
        place = axes.get_yaxis_transform()
        axes.text(left, row, text.replace("`", ""), transform=place, va="center", fontsize=9, **style)

    for row, line in enumerate(lines):
        if isinstance(line, str):
            put(row, -1.03, line, weight="bold")
            continue
        cost = _cost(line)
        axes.barh(row, min(cost, _LONGEST_BAR), height=0.68, color=_COLOURS[line.verdict])
        if cost > _LONGEST_BAR:
            put(row, 0.99, f"{cost:.0%} →", ha="right", color="white")
        put(row, -0.99, line.what)
        put(row, 1.03, _outcome(line))
        put(row, 1.95, line.goal, color="#555555")
    put(-1, 1.03, "Measured", weight="bold")
    put(-1, 1.95, "Target", weight="bold")
    axes.axvline(1, color="#222222", linewidth=1)
    axes.set(xlim=(0, _LONGEST_BAR), ylim=(len(lines) - 0.4, -0.6), yticks=[])
    axes.set_xticks([0, 0.5, 1, 1.5, 2], ["0", "50%", "target", "150%", "200%"], fontsize=9)
    axes.set_xlabel("Cost, as a share of what the target allows (shorter is better)", fontsize=9)
    axes.spines[["top", "right", "left"]].set_visible(False)
    canvas.suptitle("inbox against its targets", x=0.011, y=1 - 0.15 / height, ha="left", weight="bold")
    keys = [Patch(color=colour, label=verdict) for verdict, colour in _COLOURS.items()]
    canvas.legend(
        handles=keys, loc="lower center", bbox_to_anchor=(0.455, 0), ncols=3, frameon=False, fontsize=9
    )
    path.parent.mkdir(exist_ok=True)
    canvas.savefig(path, dpi=110, metadata={"Software": None})
