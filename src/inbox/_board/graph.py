"""Lays out a dependency graph from left to right, each thread to the right of all that it needs.

An edge that a longer path implies is left out. A box's links to threads that are not drawn become stubs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import combinations
from random import Random
from statistics import fmean
from typing import Protocol

_WIDTH, _HEIGHT = 184, 72
_COLUMN_GAP, _ROW_GAP = 44, 12
_MARGIN = 4  # room for a focus ring
_STUB, _STUB_DROP = 13, 24  # its length, and how far it lies below the edges
_SWEEPS = 2
_TRIES = 10
_MOST_RETRIED = 100  # edges, whose crossings are counted pair by pair


class Node(Protocol):
    """A thread, or a task of a plan that is yet to become one."""

    thread_id: str
    depends_on: list[str]


@dataclass(eq=False)
class Slot:
    """A thread's box or, without a thread, a gap through which an edge passes a column."""

    thread: Node | None
    column: int
    y: float = 0  # of its middle
    before: list[Slot] = field(default_factory=list)
    after: list[Slot] = field(default_factory=list)

    @property
    def x(self) -> int:
        return _MARGIN + self.column * (_WIDTH + _COLUMN_GAP)

    @property
    def height(self) -> int:
        return _HEIGHT if self.thread else 0


@dataclass
class Graph:
    boxes: list[Slot]
    # An SVG path, the thread that it comes from, and whether it ends at a box.
    edges: list[tuple[str, Node, bool]]
    stubs: list[str]  # SVG paths
    unlinked: list[Node]
    # Linked, but only to threads that are not drawn.
    cut_off: list[Node]
    width: int
    height: int
    box_width: int = _WIDTH


def draw(threads: Sequence[Node], dependents: Mapping[str, int] | None = None) -> Graph:
    """`dependents` counts those of each thread, whether or not they are among `threads`."""
    by_id = {thread.thread_id: thread for thread in threads}
    needs = {key: [each for each in thread.depends_on if each in by_id] for key, thread in by_id.items()}
    linked = {each for key, needed in needs.items() if needed for each in (key, *needed)}
    needs_more = {key for key, thread in by_id.items() if len(thread.depends_on) > len(needs[key])}
    leads_on = Counter(dependents) - Counter(each for needed in needs.values() for each in needed)
    depth: dict[str, int] = {}
    implied: dict[str, set[str]] = {}  # what a thread needs by way of others
    for key in TopologicalSorter(needs).static_order():
        depth[key] = max((depth[each] + 1 for each in needs[key]), default=0)
        implied[key] = {earlier for each in needs[key] for earlier in (*needs[each], *implied[each])}
    boxes = {key: Slot(thread, depth[key]) for key, thread in by_id.items() if key in linked}
    # Edges from one thread share their gaps, which keeps a dense graph readable.
    slots = {(key, box.column): box for key, box in boxes.items()}
    links: list[tuple[Slot, Slot, Node]] = []

    def join(source: str, target: Slot) -> None:
        place = (source, target.column - 1)
        if place not in slots:
            slots[place] = Slot(None, target.column - 1)
            join(source, slots[place])
        slots[place].after.append(target)
        target.before.append(slots[place])
        links.append((slots[place], target, by_id[source]))

    for key, box in boxes.items():
        for source in needs[key]:
            if source not in implied[key]:
                join(source, box)
    _arrange(list(slots.values()))
    apart = [thread for thread in threads if thread.thread_id not in linked]
    cut_off = [thread for thread in apart if thread.depends_on or thread.thread_id in leads_on]
    return Graph(
        boxes=sorted(boxes.values(), key=lambda box: (box.column, box.y)),
        edges=[(_path(start, end), source, end.thread is not None) for start, end, source in links],
        stubs=[
            f"M{x} {box.y + _STUB_DROP}h{length}"
            for key, box in boxes.items()
            for cut, x, length in ((needs_more, box.x, -_STUB), (leads_on, box.x + _WIDTH, _STUB))
            if key in cut
        ],
        unlinked=[thread for thread in apart if thread not in cut_off],
        cut_off=cut_off,
        width=max((box.x + _WIDTH + _MARGIN for box in boxes.values()), default=0),
        height=round(max((slot.y + slot.height / 2 + _MARGIN for slot in slots.values()), default=0)),
    )


def _arrange(slots: list[Slot]) -> None:
    """Keeps the best of a few tries. They are seeded, so a graph looks the same at every update."""
    columns = [
        [slot for slot in slots if slot.column == at] for at in sorted({slot.column for slot in slots})
    ]
    chance, tries = Random(0), []
    is_small = sum(len(slot.after) for slot in slots) <= _MOST_RETRIED
    for _ in range(_TRIES):
        _sweep(columns)
        tries.append((sum(map(_crossings, columns)) if is_small else 0, [slot.y for slot in slots]))
        if tries[-1][0] == 0:
            break
        for column in columns:
            chance.shuffle(column)
    heights = min(tries, key=lambda each: each[0])[1]
    top = min((y - slot.height / 2 for slot, y in zip(slots, heights, strict=True)), default=0)
    for slot, y in zip(slots, heights, strict=True):
        slot.y = round(y - top + _MARGIN)


def _sweep(columns: list[list[Slot]]) -> None:
    """To and fro, drawing each slot level with its neighbours."""
    for column in columns:
        _stack(column, dict.fromkeys(column, 0.0))
    # The last sweep spreads out from the tallest column, or a tree's edges would run together in bundles.
    tallest = columns.index(max(columns, key=len)) if columns else 0
    outward = [("before", columns), ("after", columns[:tallest][::-1])]
    for side, order in [("before", columns), ("after", columns[::-1])] * _SWEEPS + outward:
        for column in order:
            _stack(
                column, {slot: fmean([each.y for each in getattr(slot, side) or [slot]]) for slot in column}
            )


def _crossings(column: list[Slot]) -> int:
    edges = [(slot.y, target.y) for slot in column for target in slot.after]
    return sum((a - b) * (a_end - b_end) < 0 for (a, a_end), (b, b_end) in combinations(edges, 2))


def _stack(column: list[Slot], wanted: dict[Slot, float]) -> None:
    """As near to `wanted` as they can be without overlap: slots that collide move as one group."""
    column.sort(key=wanted.__getitem__)
    offsets, bottom = {}, 0.0
    groups: list[tuple[float, list[Slot]]] = []
    for slot in column:
        offsets[slot] = bottom + slot.height / 2
        bottom += slot.height + _ROW_GAP
        shift, members = wanted[slot] - offsets[slot], [slot]
        while groups and groups[-1][0] > shift:
            members = groups.pop()[1] + members
            shift = fmean(wanted[each] - offsets[each] for each in members)
        groups.append((shift, members))
    for shift, members in groups:
        for slot in members:
            slot.y = shift + offsets[slot]


def _path(start: Slot, end: Slot) -> str:
    left = start.x + _WIDTH
    bend = left + _COLUMN_GAP // 2 - 3
    onward = end.x - 1 if end.thread else end.x + _WIDTH
    return f"M{left} {start.y}C{bend} {start.y} {bend} {end.y} {end.x - 7} {end.y}H{onward}"
