"""The records that a client may send."""

import pytest

from inbox import InvalidInput
from inbox._api import records, wire  # noqa: F401  # it imports every kind of record
from inbox._results import Check, Terms
from inbox._server import records as received
from inbox._server.bodies import Body

CHECK = {
    **dict.fromkeys(("check_id", "kind", "command", "verdict", "cause"), "x"),
    **{"branch": None, "commit": "c", "seconds": 2, "output": "é\n" * 20_000},
}


def parsed(record):
    return received.parse_call(Body(wire.dumps(record), []))


def test_the_types_of_every_record_can_be_checked():
    for kind in wire.records():
        assert set(received._types(kind.__name__)) >= set(vars(kind).get("__annotations__", ()))


def test_a_check_and_terms_arrive_as_they_were_sent():
    for record in (Check(**CHECK), Terms(pool="p"), Terms(pool="p", land="", check=None, max_rounds=3)):
        assert parsed(record) == record


@pytest.mark.parametrize(
    "wrong",
    [
        *({"seconds": each} for each in ("2", True, None, -1, float("nan"), 1e300)),
        *({"kind": each} for each in (None, 1, ["x"], "\0", "\ud800", "x" * 70_000)),
        {"to_dict": "x"},
    ],
    ids=lambda wrong: ascii(wrong)[:30],
)
def test_a_field_of_the_wrong_type_or_size_is_refused(wrong):
    with pytest.raises((ValueError, LookupError, InvalidInput)):
        parsed(Check(**{**CHECK, **wrong}))
