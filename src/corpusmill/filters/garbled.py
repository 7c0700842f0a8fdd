"""Counts the characters that a wrong charset leaves behind."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.filters.han import everyday_han
from corpusmill.text.chars import HAN, char_table
from corpusmill.text.kernel import kernel
from corpusmill.text.utf8 import Bytes, Offsets, decode, utf8_buffers

# LEAD and TRAIL are what windows-1252 shows for the bytes of a UTF-8 sequence; HIGH for any high byte.
_HIGH, _LEAD, _TRAIL, _LOST, _HAN, _RARE, _PRIVATE, _NEUTRAL = (1 << bit for bit in range(8))
#: Real Chinese, even classical, has under a tenth of rare characters; misread Chinese over a third.
_MAX_RARE_SHARE = 0.28


@dataclass(frozen=True)
class Damage:
    characters: NDArray[np.int64]
    non_ascii: NDArray[np.int64]
    #: U+FFFD and control characters.
    lost: NDArray[np.int64]
    #: Characters that are there, but wrong.
    misread: NDArray[np.int64]


def count_damage(texts: pa.Array) -> Damage:
    return Damage(*_count(*utf8_buffers(texts), _classes()))


@cache
def _classes() -> NDArray[np.uint8]:
    han = char_table()[:0x10000] & HAN != 0
    table = np.where(han, np.where(everyday_han(), _HAN, _HAN | _RARE), 0).astype(np.uint8)
    trails = [*range(0x80, 0xC0), *map(ord, bytes(range(0x80, 0xA0)).decode("cp1252", "ignore"))]
    table[trails] |= _TRAIL | _HIGH
    table[0xC0:0x100] |= _HIGH
    table[[0xC2, 0xC3, 0xC4, 0xC5, 0xCE, 0xCF, 0xD0, 0xD1, 0xD8, 0xD9]] |= _LEAD
    table[0xE000:0xF900] |= _PRIVATE
    # Sound text has runs of these: `”…”`, or a dash between two no-break spaces.
    table[[ord(char) for char in "\xa0«»·‘’“”„•–—…°®™±×"]] |= _NEUTRAL
    table[0xFFFD] = _LOST
    return table


@kernel
def _count(data: Bytes, offsets: Offsets, classes: NDArray[np.uint8]) -> NDArray[np.int64]:
    counts = np.zeros((4, len(offsets) - 1), np.int64)
    for row in range(len(offsets) - 1):
        text = data[offsets[row] : offsets[row + 1]]
        characters = controls = 0
        for index in range(len(text)):  # Kept apart and free of branches, so that it is vectorised.
            byte = text[index]
            characters += (byte & 0xC0 != 0x80) & (byte > 0x20)
            controls += (byte < 0x09) | ((byte > 0x0D) & (byte < 0x1B))

        at = non_ascii = lost = misread = han = rare = 0
        while at < len(text):
            if text[np.uint64(at)] < 0x80:
                at += 1
                continue
            run = telling = previous = previous_code = 0
            sequence = False
            while at < len(text) and text[np.uint64(at)] >= 0x80:
                code, at = decode(text, at)
                kind = classes[min(code, 0xFFFF)]
                non_ascii += 1
                lost += kind == _LOST
                # A private character beside Han is a misread one; elsewhere it is an icon.
                odd = kind & _RARE != 0 or (kind == _PRIVATE and previous & _HAN != 0)
                han += odd or kind & _HAN != 0
                rare += odd
                if kind & _HIGH:
                    run += 1
                    telling += not kind & _NEUTRAL and code != previous_code
                    sequence |= (previous & _LEAD != 0 and kind & _TRAIL != 0) or (
                        previous_code == 0xE2 and (code == 0x20AC or code == 0x80)
                    )
                previous, previous_code = kind, code
            if sequence or telling >= 3:
                misread += run
        if rare > _MAX_RARE_SHARE * han:
            misread += han
        counts[0, row], counts[1, row] = characters + controls, non_ascii
        counts[2, row], counts[3, row] = lost + controls, misread
    return counts
