"""The first stage: read each file once, extract its pages, and store it in pieces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpusmill.engine.plan import SIZE, Stage, fingerprint
from corpusmill.engine.pool import LocalPool
from corpusmill.engine.shards import ROW_BYTES, SHARD_BYTES, Layer
from corpusmill.engine.stage import layer_record
from corpusmill.engine.steps import StepRunner
from corpusmill.engine.watch import Watch
from corpusmill.engine.window import Window
from corpusmill.engine.work import Record, Work, digest
from corpusmill.schema import PAGE, READ_STEP, STRING
from corpusmill.step import Chunk, InputFile, Source
from corpusmill.text.utf8 import utf8_buffers

#: A page's text is about this many times smaller than its HTML.
_HTML_PER_TEXT = 8
#: Past this many workers on one file, reading it takes longer than each one's share of extraction.
_MAX_LANES = 8


@dataclass
class Input:
    source_name: str
    source: Source
    file: InputFile
    #: One per piece, once the file is read.
    records: list[Record] = field(default_factory=list)

    @property
    def pieces(self) -> list[Layer]:
        return [Layer.of(record) for record in self.records if record.facts["rows"]]

    def total(self, fact: str) -> int:
        return sum(record.facts[fact] for record in self.records)

    @property
    def damage(self) -> list[str]:
        return [note for record in self.records for note in record.facts["damage"]]


def read_inputs(inputs: list[Input], stage: Stage, work: Work, pool: LocalPool) -> None:
    """Fill in each input's records."""
    sources = {item.source_name: item.source for item in inputs}
    settings = {name: fingerprint(source, source.listing_settings) for name, source in sources.items()}
    fair_share = sum(item.file.size or 0 for item in inputs) / pool.size
    tasks, weights, owners = [], [], []
    for item in inputs:
        file = item.file
        steps = [planned.fingerprint for planned in stage.steps if file.pages]
        name = "read/" + digest(
            item.source_name, settings[item.source_name], file.url, file.label, file.size, file.version, steps
        )
        lanes = 1
        if steps and file.local and file.size and file.size > SHARD_BYTES:
            lanes = min(max(round(file.size / fair_share), 1), _MAX_LANES)
        for lane in range(lanes):
            tasks.append(partial(_read_lane, _Reading(name, item, stage, work), lane, lanes))
            weights.append((file.size or 1 << 30) / lanes)
            owners.append(item)
    for item, records in zip(owners, pool.map(tasks, weights, stage.max_workers), strict=True):
        item.records = sorted([*item.records, *records], key=lambda record: record.facts["number"])


@dataclass(frozen=True)
class _Reading:
    name: str
    input: Input
    stage: Stage
    work: Work

    def find(self, number: int | str) -> Record | None:
        return self.work.find(f"{self.name}-{number}")


def _read_lane(reading: _Reading, lane: int, lanes: int, watch: Watch) -> list[Record]:
    """Store every `lanes`-th piece that is missing. Each lane reads the file, but extracts only its own."""
    records: list[Record] = []
    end = reading.find("end")
    start: dict[str, Any] = {"number": -1, "resume": None, "rows_through": 0}
    for number in range(end.facts["pieces"]) if end else count():
        if (record := reading.find(number)) is None:
            break
        records.append(record)
        if record.facts["resume"] is not None:
            start = record.facts
    else:
        return records[lane::lanes]

    records = records[: start["number"] + 1][lane::lanes]
    number, rows_before = start["number"] + 1, start["rows_through"]
    with watch.charging(READ_STEP):
        chunks = reading.input.source.read(reading.input.file, start["resume"])
        for first in chunks:
            piece = _Piece(chain([first], chunks), rows_before)
            if number % lanes == lane:
                records.append(reading.find(number) or _store(reading, number, piece, watch))
            for _ in piece:
                pass
            number, rows_before = number + 1, piece.rows_through
    if lane == 0:
        reading.work.finish(f"{reading.name}-end", Record([], {"pieces": number}))
    return records


class _Piece:
    """The next chunks of a file, up to a shard's worth, each with the number of its first row."""

    def __init__(self, chunks: Iterator[Chunk], rows_before: int) -> None:
        self._chunks, self._weight = chunks, 0
        self.rows_through = rows_before

    def __iter__(self) -> Iterator[tuple[int, Chunk]]:
        while self._weight < SHARD_BYTES and (chunk := next(self._chunks, None)):
            rows = chunk.rows
            self._weight += _bytes(rows["html"]) // _HTML_PER_TEXT + _bytes(rows["text"]) + _bytes(rows["meta"])
            self._weight += len(rows) * ROW_BYTES
            self.rows_through += len(rows)
            yield self.rows_through - len(rows), chunk


def _store(reading: _Reading, number: int, piece: _Piece, watch: Watch) -> Record:
    file, stage = reading.input.file, reading.stage
    steps = stage.steps if file.pages else ()
    written = {name for planned in steps for name in planned.step.columns_written()}
    runner = StepRunner(watch)
    batches: list[pa.RecordBatch] = []
    damage: list[str] = []
    usable = 0
    for first_row, chunk in piece:
        window = _open(reading, chunk.rows, first_row)
        usable += len(window.alive())
        for planned in steps:
            runner.run(planned, window, first_row)
        window.put(SIZE, np.arange(window.count), pc.binary_length(window["text"]).fill_null(0).cast(pa.int64()))
        stored = [
            n for n in stage.columns if n not in PAGE and (n in chunk.rows.schema.names or n in written or n == SIZE)
        ]
        batches.append(window.batch(stored))
        damage += chunk.damage
        watch.advance(min(chunk.bytes_read / (file.size or 1 << 30), 1), window.count)
    table = pa.Table.from_batches(batches).combine_chunks()
    name = f"{reading.name}-{number}"
    with watch.charging("engine"):
        record = layer_record(reading.work, name, table, table[SIZE])
    facts = {
        "number": number,
        "resume": chunk.resume,
        "rows_through": piece.rows_through,
        "usable": usable,
        "damage": damage,
    }
    return reading.work.finish(name, Record(record.files, record.facts | facts))


def _open(reading: _Reading, rows: pa.RecordBatch, first_row: int) -> Window:
    """A source's rows, with what they left to the engine filled in."""
    item = reading.input
    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
    columns["source"] = rows["source"].fill_null(item.source_name)
    columns["kind"] = rows["kind"].fill_null(item.source.kind)
    columns["meta"] = rows["meta"].fill_null("{}")
    columns["step"] = pc.if_else(rows["status"].is_valid(), READ_STEP, pa.scalar(None, STRING))
    if rows["id"].null_count:
        place = f"{item.source_name}\0{item.file.label}"
        columns["id"] = pc.coalesce(rows["id"], pa.array(_stable_ids(place, first_row, rows["text"]), STRING))
    return Window(len(rows), columns.get, reading.stage.columns)


def _stable_ids(place: str, first_row: int, texts: pa.Array) -> Iterable[str]:
    data, offsets = utf8_buffers(texts)
    view, bounds = data.data, offsets.tolist()
    seed = xxhash.xxh3_64_intdigest(place.encode(errors="replace")) // 2 + first_row
    return [xxhash.xxh3_128_hexdigest(view[bounds[n] : bounds[n + 1]], seed + n) for n in range(len(texts))]


def _bytes(column: pa.Array) -> int:
    return pc.sum(pc.binary_length(column)).as_py() or 0
