"""Gathers one file's rows and damage, and cuts them into chunks."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from corpusmill.schema import MAX_DOCUMENT_BYTES, RECORD
from corpusmill.step import Chunk

CHUNK_BYTES = 2 << 20
CHUNK_ROWS = 4096
MAX_SENTENCES = 10

#: Values for the columns of `schema.RECORD`. Missing ones are null.
Row = dict[str, Any]


class Rows:
    """Each candidate goes to exactly one of `keep_page`, `keep_text`, `drop` and `error`."""

    def __init__(self, resume: dict[str, Any] | None, language: str | None = None) -> None:
        #: What the reader passed to `chunk` before the interruption; empty at the start of a file.
        self.place: dict[str, Any] = resume["place"] if resume else {}
        self._problems: int = resume["problems"] if resume else 0
        self._defaults = {"meta": "{}", "language": language}
        self._clear()

    def _clear(self) -> None:
        self._rows: list[Row] = []
        self._damage: list[str] = []
        self._size = 0
        self._pages = pa.BufferOutputStream()
        self._page_ends = array("i", [0])

    def _add(self, row: Row, size: int) -> None:
        self._rows.append(row)
        self._size += size + len(row.get("meta", "")) + len(row.get("url") or "")
        self._page_ends.append(self._pages.tell())

    def keep_page(self, row: Row, html: bytes | memoryview) -> None:
        self._pages.write(html)
        self._add(row, len(html))

    def keep_text(self, row: Row, text: str | None) -> None:
        if not text or text.isspace():
            self.drop(row, "no_text")
        elif len(encoded := text.encode()) > MAX_DOCUMENT_BYTES:
            self.too_large(row, len(encoded))
        else:
            self._add(row | {"text": encoded}, len(encoded))

    def drop(self, row: Row, reason: str, value: float | None = None) -> None:
        self._add(row | {"status": "dropped", "reason": reason, "value": value}, 0)

    def too_large(self, row: Row, size: int) -> None:
        self.drop(row | {"limit": MAX_DOCUMENT_BYTES}, "too_large", size)

    def error(self, row: Row, reason: str, sentence: str | None, value: float | None = None) -> None:
        """`sentence` is None where one sentence covers many rows."""
        self._add(row | {"status": "errored", "reason": reason, "value": value}, 0)
        if sentence:
            self.damage(sentence)

    def bad_encoding(self, row: Row, what: str, encoding: str, line: int | None = None) -> None:
        sentence = f"{what} is not valid {encoding}. Name the file's encoding in the `encoding` setting."
        self.error(row, "bad_encoding", sentence, line)

    def damage(self, sentence: str, always: bool = False) -> None:
        self._problems += not always
        if always or self._problems <= MAX_SENTENCES:
            self._damage.append(sentence)

    @property
    def full(self) -> bool:
        return self._size >= CHUNK_BYTES or len(self._rows) >= CHUNK_ROWS

    def chunk(self, bytes_read: int, place: dict[str, Any] | None) -> Chunk:
        batch = pa.RecordBatch.from_arrays([self._column(field) for field in RECORD], schema=RECORD)
        resume = {"place": place, "problems": self._problems} if place else None
        chunk = Chunk(batch, tuple(self._damage), bytes_read, resume)
        self._clear()
        return chunk

    def finish(self, bytes_read: int) -> Iterator[Chunk]:
        if self._problems > MAX_SENTENCES:
            self.damage(f"Further problems, not listed: {self._problems - MAX_SENTENCES}.", always=True)
        if self._rows or self._damage:
            yield self.chunk(bytes_read, None)

    def _column(self, field: pa.Field) -> pa.Array:
        if field.name == "html":
            ends = self._page_ends
            present = pa.array([ends[n + 1] > ends[n] for n in range(len(self._rows))], pa.bool_())
            buffers = [present.buffers()[1], pa.py_buffer(ends), self._pages.getvalue()]
            return pa.Array.from_buffers(field.type, len(self._rows), buffers)
        name, default = field.name, self._defaults.get(field.name)
        values = [row.get(name, default) for row in self._rows]
        # The text was encoded from a str, so checking it again would be wasted.
        return (
            pa.array(values, pa.binary()).view(field.type) if name == "text" else pa.array(values, field.type)
        )
