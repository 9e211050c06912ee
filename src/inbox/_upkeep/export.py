"""`export`: one snapshot of everything, streamed as JSON Lines while others go on writing."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from inbox._core.context import Context
from inbox._core.rows import timestamp
from inbox._core.view import View
from inbox._errors import StorageError
from inbox._model import Notice, Result
from inbox._store import READ, Transaction
from inbox._store.open import upkeep_of
from inbox._store.upkeep import Progress
from inbox._upkeep import paging
from inbox._upkeep.export_output import Output
from inbox._upkeep.format import ARTIFACT, FORMAT, PIECE_BYTES, RECORDS, VERSION

Fields = dict[str, Any]

_CHUNK_CHARACTERS = 256 << 10
_IF_SMALL = "CASE WHEN length({0}) <= 4096 THEN {0} END AS {0}"
# Pure ASCII, so that no code page on the way can change it.
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class ExportResult(Result):
    output: str | None
    bytes: int
    last_event_id: int
    counts: dict[str, int]


def export(context: Context, output: Output, progress: Progress | None) -> ExportResult:
    upkeep = upkeep_of(context.store)

    def copy(tx: Transaction) -> ExportResult:
        upkeep.allow_long(tx)
        view, counts = View(tx, None), dict.fromkeys(RECORDS, 0)
        total = _total(view) if progress else 0
        lines: list[str] = []
        held = written = 0
        with output.open() as write:
            for record in _records(view, counts):
                lines.append(_encode(record) + "\n")
                held += len(lines[-1])
                if held >= _CHUNK_CHARACTERS or record["record"] == "end":
                    write("".join(lines).encode())
                    lines, held, written = [], 0, written + held
                    if progress:
                        progress(sum(counts.values()), total)
        result = ExportResult(
            output=output.path, bytes=written, last_event_id=view.last_event_id, counts=counts
        )
        # Restoring a backup must not bring back a token that was revoked since.
        if view.one("SELECT 1 AS issued FROM tokens WHERE thread_id IS NULL LIMIT 1"):
            message = "the server's tokens are not exported; after an import, issue new ones"
            result.warnings.append(Notice(code="tokens_left_out", message=message))
        return result

    # Not `context.read`, which would first write any due expiries: those travel as they are.
    return context.store.transact(READ, copy)


def _total(view: View) -> int:
    counted = " + ".join(f"(SELECT COUNT(*) FROM {shape.table})" for shape in RECORDS.values())
    return int(view.all(f"SELECT {counted} AS total")[0]["total"])


def _records(view: View, counts: dict[str, int]) -> Iterator[Fields]:
    yield {
        "record": "header",
        "format": FORMAT,
        "version": VERSION,
        "exported_at": timestamp(view.now),
        "last_event_id": view.last_event_id,
        "pruned_through": view.tx.state["pruned_through"],
    }
    for name, shape in RECORDS.items():
        if name == "blob":
            for sha256, content in paging.blobs(view):
                yield from _pieces(sha256, content)
                counts[name] += 1
                del content  # before the next one is loaded
            continue
        if name == "message":
            records = _messages(view)
        else:
            records = (shape.dump(row) for rows in paging.pages(view, shape.table, shape.key) for row in rows)
        for record in records:
            yield {"record": name, **record}
            counts[name] += 1
    yield {"record": "end", "counts": counts}


def _pieces(sha256: str, content: bytes) -> Iterator[Fields]:
    for offset in range(0, len(content) or 1, PIECE_BYTES):
        piece = b64encode(content[offset : offset + PIECE_BYTES]).decode()
        yield {
            "record": "blob",
            "sha256": sha256,
            "size": len(content),
            "offset": offset,
            "content_base64": piece,
        }


def _messages(view: View) -> Iterator[Fields]:
    """Yields each message's fields. Large bodies and payloads are loaded one at a time."""
    shape = RECORDS["message"]
    heads = [column for column in shape.columns if column != "body"]
    columns = ", ".join([*heads, _IF_SMALL.format("body"), _IF_SMALL.format("payload")])
    for rows in paging.pages(view, shape.table, shape.key, columns):
        artifacts: dict[int, list[Fields]] = {}
        for row in view.all(
            "SELECT * FROM artifacts WHERE event_id BETWEEN ? AND ? ORDER BY event_id, position",
            (rows[0]["event_id"], rows[-1]["event_id"]),
        ):
            artifacts.setdefault(row["event_id"], []).append(ARTIFACT.dump(row))
        for row in rows:
            if row["body"] is None or row["payload"] is None:
                row = view.all("SELECT * FROM messages WHERE event_id = ?", (row["event_id"],))[0]
            yield {
                **shape.dump(row),
                "payload_json": _payload(row),
                "artifacts": artifacts.get(row["event_id"], []),
            }


def _payload(row: Fields) -> Any:
    try:
        return {} if row["payload"] == "{}" else json.loads(row["payload"])
    except ValueError:
        raise StorageError(
            f"the payload of {row['message_id']} is damaged: it is not JSON",
            "Set its messages.payload to {} with the database's own shell, then export again.",
        ) from None
