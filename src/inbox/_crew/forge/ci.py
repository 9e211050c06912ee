"""What a commit's CI jobs come to, and when to look at them again."""

from __future__ import annotations

from collections.abc import Sequence

from inbox._crew.forge.forges import Job, Light

# How long CI has to show itself, and how long a red job waits for the others, so that one task has them all.
GRACE_SECONDS = 40.0
# A quick job may be over before a slow one is listed.
SETTLING_SECONDS = 10.0
FIRST_PAUSE_SECONDS, LAST_PAUSE_SECONDS = 2.0, 60.0


def pause_after(still_seconds: float) -> float:
    """It looks often just after a change, and less often the longer nothing happens."""
    return min(max(FIRST_PAUSE_SECONDS, still_seconds / 4), LAST_PAUSE_SECONDS)


def light_of(jobs: Sequence[Job], still_seconds: float, is_expected: bool) -> Light:
    """The jobs have been as they are for `still_seconds`. CI `is_expected` once the request has had some."""
    lights = {each.light for each in jobs}
    if not jobs:
        return Light.PENDING if is_expected or still_seconds < GRACE_SECONDS else Light.GREEN
    if Light.RED in lights:
        return Light.PENDING if Light.PENDING in lights and still_seconds < GRACE_SECONDS else Light.RED
    return Light.PENDING if Light.PENDING in lights or still_seconds < SETTLING_SECONDS else Light.GREEN
