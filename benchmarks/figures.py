"""What a benchmark reports, and how it is judged."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import Any

_HOLDS = {"≤": operator.le, "≥": operator.ge, "<": operator.lt}


class NotRun(Exception):
    """This machine lacks something that the benchmark needs."""


@dataclass(frozen=True)
class Target:
    """A bound on the ratio to the baseline or, if `absolute`, on the value itself."""

    relation: str
    bound: float
    limit: float | None = None  # a looser bound, beyond which a miss is a fault
    absolute: bool = False


# "In proportion" and "flat" at ten times the size, with a quarter to spare for deeper indexes and noise.
PROPORTIONAL = Target("≤", 12.5)
FLAT = Target("≤", 1.25)


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    against: str = ""
    baseline: float | None = None
    target: Target | None = None

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Figure:
        return cls(**{**fields, "target": fields["target"] and Target(**fields["target"])})

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline if self.baseline else None

    @property
    def judged(self) -> float:
        assert self.target
        return self.value if self.target.absolute else self.value / self.baseline

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        holds = _HOLDS[self.target.relation]
        if holds(self.judged, self.target.bound):
            return "met"
        if self.target.limit is not None and holds(self.judged, self.target.limit):
            return "missed, within the limit"
        return "missed"

    @property
    def goal(self) -> str:
        target = self.target
        if target is None:
            return ""
        if target.absolute:
            return f"{target.relation} {target.bound:g} {self.unit}".strip()
        return f"{target.relation} {target.bound:g}×" + (
            f" (limit {target.limit:g}×)" if target.limit else ""
        )

    def cells(self) -> list[str]:
        baseline = "" if self.baseline is None else f"{amount(self.baseline, self.unit)} ({self.against})"
        ratio = "" if self.ratio is None else f"{amount(self.ratio)}×"
        return [self.what, amount(self.value, self.unit), baseline, ratio, self.goal, self.verdict]


COLUMNS = ["What", "Measured", "Baseline", "Ratio", "Target", "Result"]


def amount(value: float, unit: str = "") -> str:
    """A count in full; anything else to three significant digits."""
    decimals = 0 if isinstance(value, int) or not value else max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}{'' if unit.startswith('/') else ' '}{unit}".strip()
