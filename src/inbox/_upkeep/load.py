"""`import`: fills an empty inbox from an export, in one transaction that commits only if all is sound."""

from __future__ import annotations

import hashlib
import math
from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import IO, Any

from inbox._core.context import Context
from inbox._core.view import View
from inbox._errors import InvalidInput, InvalidState, quoted
from inbox._input.payloads import gather_payload
from inbox._model import MAX_ARTIFACTS, Notice, Result
from inbox._store import EVERYTHING, READ, WRITE, Transaction
from inbox._store.open import upkeep_of
from inbox._store.upkeep import Progress, RowRefused
from inbox._upkeep import derived, invariants, load_source
from inbox._upkeep.format import (
    ADDED_RECORDS,
    ARTIFACT,
    DROPPED_FIELDS,
    FORMAT,
    HEADER,
    RECORDS,
    UPGRADES,
    VERSION,
)
from inbox._upkeep.load_source import EXPORT_AGAIN, Source, cut_off
from inbox._wording import command, option, template

Fields = dict[str, Any]

_BATCH_ROWS = 1000
_BATCH_BYTES = 2 << 20
_CORRECT_IT = "Correct that line, or export again."
_ORDER = {name: place for place, name in enumerate(RECORDS)}
_MORE_FIELDS = {"blob": ["content_base64"], "message": ["payload_json", "artifacts"]}
_FIELDS = {
    name: {"record", *(field for field, _, _ in shape.fields), *_MORE_FIELDS.get(name, ())}
    for name, shape in RECORDS.items()
}
_COLUMNS = {
    **{shape.table: [*shape.columns, *shape.zeroed] for shape in RECORDS.values()},
    "blobs": ["sha256", "content"],
    "artifacts": [*ARTIFACT.columns, "event_id", "position"],
}
_COLUMNS["messages"] += ["payload", "artifacts"]
_EVENT_ID = RECORDS["message"].columns.index("event_id")


class ImportResult(Result):
    db: str
    last_event_id: int
    counts: dict[str, int]


class _Unplaced(Exception):
    """The database refused a batch without saying for which row. Going row by row from here will tell."""

    def __init__(self, first_line: int) -> None:
        self.first_line = first_line


def import_export(context: Context, file: str | IO[bytes], progress: Progress | None) -> ImportResult:
    try:
        with load_source.opened(context, file, _header) as source:
            context.store.transact(READ, lambda tx: _require_empty(context, tx))
            try:
                return context.store.transact(WRITE, lambda tx: _Load(context, tx, source, progress).run())
            except _Unplaced as unplaced:
                line = unplaced.first_line
            return context.store.transact(WRITE, lambda tx: _Load(context, tx, source, progress, line).run())
    except InvalidInput as error:
        name = quoted(file) if isinstance(file, str) else "stdin"
        raise InvalidInput(
            f"cannot import {name}: {template(error.message)}",
            f"Nothing was imported. {template(error.hint)}",
            error.details,
        ) from None


def _require_empty(context: Context, tx: Transaction) -> None:
    # An inbox that was pruned bare still counts as used, since its event ids must not be given out again.
    if tx.state["last_event_id"]:
        raise InvalidState(
            f"{context.store.name} has been used, and an import needs an empty inbox",
            f"Make a new one: {command('init', db='NEW')}. Then import with {option('db', 'NEW')}.",
            {"db": context.store.name, "last_event_id": tx.state["last_event_id"]},
        )


def _header(header: Fields | None) -> list[int]:
    """Returns the version, the latest event's id, and the id up to which events were pruned."""
    if header is None:
        raise InvalidInput("it is empty", EXPORT_AGAIN)
    if (header.get("record"), header.get("format")) != ("header", FORMAT):
        raise InvalidInput("it does not begin with the header of an inbox export", EXPORT_AGAIN)
    version = header.get("version")
    if isinstance(version, bool) or not isinstance(version, int | float):
        raise InvalidInput(f"in the header, version must be a number, not {quoted(version)}", _CORRECT_IT)
    if version not in range(1, VERSION + 1):
        raise InvalidInput(
            f"it has format version {quoted(version)}, and this release reads only 1 to {VERSION}",
            "Upgrade inbox here to the release that wrote it.",
        )
    try:
        return [int(version), *HEADER.load(header)]
    except InvalidInput as error:
        raise InvalidInput(f"in the header, {error.message}", _CORRECT_IT) from None


class _Load:
    def __init__(
        self,
        context: Context,
        tx: Transaction,
        source: Source,
        progress: Progress | None,
        singly_from: float = math.inf,
    ) -> None:
        self.singly_from = singly_from
        self.context, self.tx, self.source, self.progress = context, tx, source, progress
        self.upkeep = upkeep_of(context.store)
        self.counts = dict.fromkeys(RECORDS, 0)
        self.section = next(iter(RECORDS))
        self.unknown_fields: set[str] = set()
        # Rows that wait to be inserted, and their lines, by table.
        self.batch: dict[str, tuple[list[list[Any]], list[int]]] = {}
        self.batch_rows = self.batch_bytes = 0
        self.blob_head: Sequence[Any] = ()
        self.blob = bytearray()

    def run(self) -> ImportResult:
        _require_empty(self.context, self.tx)
        self.upkeep.allow_long(self.tx)
        # Workers and notifiers may already be waiting here, and carry on without these rows.
        self.tx.run("DELETE FROM recipients")
        self.tx.run("DELETE FROM notifiers")
        records = self.source.records()
        version, last_event_id, pruned_through = _header(next(records, None))
        self._check_end(self._take_all(records), records)
        self.tx.run(
            "UPDATE inbox_state SET last_event_id = ?, pruned_through = ?", (last_event_id, pruned_through)
        )
        for older, statement in UPGRADES.items():
            if older >= version:
                self.tx.run(statement)
        self.upkeep.loaded(self.tx)
        view = View(self.tx, None)
        derived.fill_in(view)
        if faults := invariants.broken_rules(view):
            raise InvalidInput(
                f"its records do not fit together: {faults[0]}",
                f"Undo any edit to it. If there was none, check the inbox it came from: {command('doctor')}",
                {"violations": faults},
            )
        self.tx.topics.add(EVERYTHING)
        result = ImportResult(db=self.context.store.name, last_event_id=last_event_id, counts=self.counts)
        if self.unknown_fields:
            message = (
                f"left out fields that this release does not know: {', '.join(sorted(self.unknown_fields))}"
            )
            result.warnings.append(Notice(code="unknown_fields", message=message))
        return result

    def _take_all(self, records: Iterator[Fields]) -> Fields:
        """Returns the closing record."""
        for record in records:
            if record.get("record") == "end":
                self._flush()
                return record
            try:
                self._take(record)
            except InvalidInput as error:
                raise _at(self.source.line, error.message) from None
            if self.batch_rows >= _BATCH_ROWS or self.batch_bytes >= _BATCH_BYTES:
                self._flush()
        raise cut_off(f"it ends after line {self.source.line}, without its closing record")

    def _check_end(self, end: Fields, rest: Iterator[Fields]) -> None:
        counts = end.get("counts")
        counts = {**dict.fromkeys(ADDED_RECORDS, 0), **(counts if isinstance(counts, dict) else {})}
        for name, found in self.counts.items():
            if (stated := counts.get(name)) != found:
                raise InvalidInput(
                    f"it has {found} {name} record(s), but its closing record says {quoted(stated)}",
                    f"Lines were lost or added. {EXPORT_AGAIN}",
                )
        if self.blob_head:
            raise cut_off(f"the blob {self.blob_head[0]} lacks its last piece")
        if next(rest, None) is not None:
            raise InvalidInput(
                f"line {self.source.line} comes after the closing record",
                f"A file holds one export: write it with > or {option('output')}, not with >>.",
            )

    def _take(self, record: Fields) -> None:
        name = record.get("record")
        if not isinstance(name, str) or name not in RECORDS:
            raise InvalidInput(f"record cannot be {quoted(name)} here")
        if _ORDER[name] < _ORDER[self.section]:
            raise InvalidInput(f"every {name} must come before the first {self.section}")
        if self.blob_head and name != "blob":
            raise InvalidInput(f"the blob {self.blob_head[0]} lacks its last piece")
        self.section, shape = name, RECORDS[name]
        row = shape.load(record) + [0] * len(shape.zeroed)
        if record.keys() != _FIELDS[name]:
            self._note_odd_fields(name, record)
        if name == "blob":
            self._take_piece(row, record["content_base64"])
            return
        self._add(shape.table, row)
        self.counts[name] += 1
        if name == "log":
            self.batch_bytes += len(record["text"])
        if name == "message":
            self._take_content(row, record)

    def _note_odd_fields(self, name: str, record: Fields) -> None:
        if missing := set(_MORE_FIELDS.get(name, ())) - record.keys():
            raise InvalidInput(f"the field {min(missing)} is missing")
        for field in record.keys() - _FIELDS[name]:
            if len(self.unknown_fields) < 10 and f"{name}.{field}" not in DROPPED_FIELDS:
                self.unknown_fields.add(quoted(f"{name}.{field}"))

    def _take_content(self, row: list[Any], record: Fields) -> None:
        value, artifacts = record["payload_json"], record["artifacts"]
        payload = "{}" if value == {} else gather_payload({"payload": value})
        if (
            not isinstance(artifacts, list)
            or len(artifacts) > MAX_ARTIFACTS
            or not all(isinstance(each, dict) for each in artifacts)
        ):
            raise InvalidInput(f"artifacts must be a list of up to {MAX_ARTIFACTS} objects")
        row += [payload, len(artifacts)]
        self.batch_bytes += len(payload) + len(record["body"])
        for position, artifact in enumerate(artifacts):
            self._add("artifacts", [*ARTIFACT.load(artifact), row[_EVENT_ID], position])

    def _take_piece(self, row: list[Any], encoded: Any) -> None:
        sha256, size, offset = row
        if offset != len(self.blob) or (self.blob_head and self.blob_head != (sha256, size)):
            raise InvalidInput("a piece of a blob is missing or out of order")
        try:
            self.blob += b64decode(encoded, validate=True)
        except (TypeError, ValueError):
            raise InvalidInput("content_base64 is not base64") from None
        self.blob_head = (sha256, size)
        if len(self.blob) < size:
            return
        if len(self.blob) > size or hashlib.sha256(self.blob).hexdigest() != sha256:
            raise InvalidInput(f"the bytes of the blob {sha256} do not match its size and hash")
        self._add("blobs", [sha256, self.blob])
        self.batch_bytes += size
        self.counts["blob"] += 1
        self.blob_head, self.blob = (), bytearray()

    def _add(self, table: str, row: list[Any]) -> None:
        rows, lines = self.batch.get(table) or self.batch.setdefault(table, ([], []))
        rows.append(row)
        lines.append(self.source.line)
        self.batch_rows += 1

    def _flush(self) -> None:
        for table, (rows, lines) in self.batch.items():
            step = 1 if lines[-1] >= self.singly_from else len(rows)
            for at in range(0, len(rows), step):
                try:
                    self.upkeep.insert(self.tx, table, _COLUMNS[table], rows[at : at + step])
                except RowRefused as refusal:
                    if refusal.index is None:
                        raise _Unplaced(lines[0]) from None
                    raise _at(lines[at + refusal.index], refusal.reason) from None
        self.batch, self.batch_rows, self.batch_bytes = {}, 0, 0
        if self.progress:
            self.progress(self.source.position, self.source.size)


def _at(line: int, fault: str) -> InvalidInput:
    return InvalidInput(f"line {line}: {fault}", _CORRECT_IT, {"line": line})
