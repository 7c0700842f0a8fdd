"""The `clean_lines` step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.filters import boilerplate
from corpusmill.filters.kinds import is_prose
from corpusmill.filters.lines import Flags, Lines
from corpusmill.filters.phrases import matches
from corpusmill.schema import STRING
from corpusmill.step import Batch, Drop, Step, Verdict
from corpusmill.text.kernel import kernel
from corpusmill.text.utf8 import Offsets

# The longest line, in bytes, that each kind of pattern may remove. A longer one has more to say.
_MAX_NOTICE = 700
_MAX_SHAPE = 240
_MAX_CONTROLS = 120
_MAX_ENTRY = 30

_MIN_KNOWN_ENTRIES = 3
#: How many other short lines may lie between two known entries of a menu.
_MAX_UNKNOWN_ENTRIES = 8

_FENCE = r"^\s*(?:```|~~~)"
# Indented code, comments, Markdown headings and quotes, and table rows.
_STRUCTURE = (
    r"^(?: {4}| *\t)\s*[^\s•·]|^\s*(?:#|//|/\*|\* (?:copyright|all rights)|--|<!--|> |\|.*[^\s|].*\|$)|\S *\t\s*\S"
)
# What a menu entry cannot hold: it is a bare word or two.
_NOT_AN_ENTRY = r"[\d.,:;?!=(){}\[\]\x22。，、：；？！（）“”]"


class CleanLines(Step):
    """Removes menus, notices, prompts and footers, line by line, and tidies white space."""

    reads: ClassVar[Sequence[str]] = ("text", "kind")
    writes: ClassVar[Mapping[str, pa.DataType]] = {"text": STRING}

    def __call__(self, batch: Batch) -> Verdict:
        lines = Lines.split(batch["text"])
        texts = lines.join(~find_boilerplate(lines))
        prose = is_prose(batch)
        empty = np.diff(np.frombuffer(texts.buffers()[1], np.int32)) == 0
        if not prose.all():
            import pyarrow.compute as pc

            texts = pc.if_else(prose, texts, batch["text"].cast(STRING))
        return Verdict({"text": texts}, [Drop("only_boilerplate", prose & empty)])


def find_boilerplate(lines: Lines) -> Flags:
    import polars as pl

    whole = pl.Series(lines.array())
    bare = whole.str.strip_chars_start().str.strip_prefix("• ")
    sizes = bare.str.len_bytes().to_numpy()

    def found(pattern: str, among: Flags, texts: pl.Series = bare) -> Flags:
        result = np.zeros(len(among), np.bool_)
        result[among] = matches(texts.filter(among), pattern)
        return result

    short = sizes <= _MAX_ENTRY
    certain = (
        found(boilerplate.NOTICES, sizes <= _MAX_NOTICE)
        | found(boilerplate.SHAPES, sizes <= _MAX_SHAPE)
        | found(boilerplate.CONTROLS, sizes <= _MAX_CONTROLS)
        | found(boilerplate.SEPARATOR, short, whole)
    )
    entry = found(boilerplate.ENTRY, short)
    wordlike = short & ~found(_NOT_AN_ENTRY, short)
    protected = found(_STRUCTURE, certain | entry | wordlike, whole)
    protected |= _fenced(lines.first, found(_FENCE, short, whole))
    return _with_menus(lines.first, certain & ~protected, entry & ~protected, wordlike & ~protected)


@kernel
def _fenced(first: Offsets, fences: Flags) -> Flags:
    inside = fences.copy()
    for row in range(len(first) - 1):
        is_open = False
        for line in range(first[row], first[row + 1]):
            is_open ^= fences[line]
            inside[line] |= is_open
    return inside


@kernel
def _with_menus(first: Offsets, certain: Flags, entry: Flags, wordlike: Flags) -> NDArray[np.bool_]:
    """Adds the menus: runs of short lines in which well-known entries come close together.

    A menu ends at its last known entry, because a title or a list may follow it directly.
    """
    remove = certain.copy()
    for row in range(len(first) - 1):
        start = last = known = 0
        for line in range(first[row], first[row + 1] + 1):
            inside = line < first[row + 1]
            if inside and (entry[line] or certain[line]):
                start = start if known else line
                last, known = line, known + 1
            elif known and not (inside and wordlike[line] and line - last <= _MAX_UNKNOWN_ENTRIES):
                if known >= _MIN_KNOWN_ENTRIES:
                    remove[start : last + 1] = True
                known = 0
    return remove
