"""Whether a run is over, and why, from a table."""

import pytest

from inbox._api.records import Group, Progress
from inbox._crew.run.ending import ending
from inbox._results import Pause

WORKERS, REVIEWERS = "pool:workers", "pool:reviewers"
QUEUES = {"work": WORKERS, "review": REVIEWERS, "land": "pool:landers"}


def progress(threads, pause):
    """Each thread is a closed status, or `STAGE STEP`. `pause` is a branch and why it is paused."""
    groups = [
        Group(count=1, stage=stage, step=step, queue=QUEUES[step], land="main")
        for stage, step in (each.split() for each in threads if " " in each)
    ]
    done = threads.count("done")
    pauses = [Pause(scope="branch", name=pause[0], reason=pause[1])] if pause else []
    return Progress(counts={"done": done, "failed": len(threads) - done}, groups=groups, pauses=pauses)


@pytest.mark.parametrize(
    ("threads", "given", "reason"),
    [
        ([], {}, "done"),
        (["done", "done"], {}, "done"),
        (["done"], {"spent": [WORKERS], "gone": ["budget"]}, "done"),
        (["done"], {"is_working": True}, None),
        (["done", "failed"], {}, "stuck"),
        (["done", "cancelled"], {}, "stuck"),
        (["failed", "stuck work"], {}, "stuck"),
        (["failed", "ready work"], {}, None),
        (["waiting work"], {}, None),
        (["blocked work"], {}, None),
        (["ready land"], {"pause": ("main", "red")}, None),
        (["ready work"], {"gone": ["outage", "broken"]}, "outage"),
        (["ready work"], {"spent": [WORKERS]}, "budget"),
        (["blocked work"], {"spent": [WORKERS]}, "budget"),
        (["ready work"], {"spent": [REVIEWERS]}, None),
        (["ready work"], {"spent": [WORKERS], "is_working": True}, None),
        (["ready work", "in_progress work"], {"spent": [WORKERS]}, None),
        (["waiting work", "ready review"], {"spent": [WORKERS]}, None),
        (["waiting work", "ready review"], {"spent": [WORKERS, REVIEWERS]}, "budget"),
        (["waiting work", "claimed review"], {"spent": [WORKERS, REVIEWERS]}, None),
        (["ready work", "ready land"], {"spent": [WORKERS]}, None),
        (["ready work", "waiting land"], {"spent": [WORKERS]}, "budget"),
        (["ready work", "ready land"], {"spent": [WORKERS], "pause": ("main", "red")}, "budget"),
        (["ready work", "ready land"], {"spent": [WORKERS], "pause": ("other", "red")}, None),
        (["ready work", "ready land"], {"spent": [WORKERS], "pause": ("main", "push_refused")}, None),
    ],
)
def test_the_ending(threads, given, reason):
    state = progress(threads, given.get("pause"))
    assert (
        ending(state, given.get("is_working", False), given.get("spent", ()), given.get("gone", ())) == reason
    )
