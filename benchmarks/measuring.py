"""Taking samples so that the machine's drift hits every contestant alike."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")

# What every contestant carries as a task and as a result.
TEXT = "Add retries with backoff to the upload client, and cover the time-out and the refusal with one test."


@dataclass(frozen=True)
class Run:
    folder: Path
    quick: bool

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full


def interleaved(contestants: Mapping[K, Callable[[], T]], rounds: int, warm_up: int = 1) -> dict[K, list[T]]:
    """One sample of each contestant a round, shuffled anew so that none always follows another."""
    samples: dict[K, list[T]] = {name: [] for name in contestants}
    order, shuffler = list(contestants), random.Random(0)
    for _ in range(warm_up + rounds):
        shuffler.shuffle(order)
        for name in order:
            samples[name].append(contestants[name]())
    return {name: taken[warm_up:] for name, taken in samples.items()}


def seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def milliseconds(samples: Sequence[float], percentile: int = 50) -> float:
    if len(samples) == 1:
        return samples[0] * 1000
    return statistics.quantiles(samples, n=100, method="inclusive")[percentile - 1] * 1000


def expect(holds: object, what: str) -> None:
    """A figure counts only if the work behind it was really done."""
    if not holds:
        raise RuntimeError(f"expected {what}")
