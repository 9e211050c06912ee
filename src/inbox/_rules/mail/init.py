"""`init`."""

from __future__ import annotations

from inbox import _store
from inbox._core.context import Context
from inbox._results import InitResult


def init(context: Context) -> InitResult:
    """Create the database. Safe to repeat or race."""
    store = context.store
    result = InitResult(db=store.name, schema_version=_store.SCHEMA_VERSION, created=store.create())
    # An existing inbox is opened too, so that a damaged one is not reported as ready.
    store.transact(_store.READ, lambda tx: None)
    result.warnings.extend(store.location_warnings())
    return result
