"""Walking a whole table in flat memory, and in time that grows only with its size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from inbox._core.view import View, marks

Row = dict[str, Any]
PAGE_ROWS = 256


def pages(view: View, table: str, key: Sequence[str], columns: str = "*") -> Iterator[list[Row]]:
    """`key` must be unique and indexed, and among the columns."""
    order = ", ".join(key)
    where, after = "", list[Any]()
    while rows := view.all(f"SELECT {columns} FROM {table}{where} ORDER BY {order} LIMIT {PAGE_ROWS}", after):
        where, after = f" WHERE ({order}) > ({marks(key)})", [rows[-1][column] for column in key]
        yield rows


def blobs(view: View) -> Iterator[tuple[str, bytes]]:
    """Each stored artifact's hash and bytes. Large ones are loaded one at a time."""
    small = "sha256, CASE WHEN length(content) <= 16384 THEN content END AS content"
    for rows in pages(view, "blobs", ["sha256"], small):
        for row in rows:
            yield row["sha256"], _content(view, row)


def _content(view: View, row: Row) -> bytes:
    if row["content"] is None:
        row = view.all("SELECT content FROM blobs WHERE sha256 = ?", (row["sha256"],))[0]
    content = row["content"]
    # SQLite lets another program put text there.
    return content.encode() if isinstance(content, str) else bytes(content)
