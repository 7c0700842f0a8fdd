"""A text as hashes of its units: words, and single characters of scripts without spaces."""

import numpy as np
from numpy.typing import NDArray

from corpusmill.text.chars import DIGIT, FOLDED, LETTER, MARK, UNSPACED, CharTable, char_info
from corpusmill.text.hashing import MULTIPLIER
from corpusmill.text.kernel import kernel
from corpusmill.text.utf8 import Bytes, decode

Hashes = NDArray[np.uint64]


@kernel
def hash_units(text: Bytes, table: CharTable, units: Hashes) -> tuple[int, int]:
    """Hash each unit, ignoring case and width. Returns how many there are, and how many are characters.

    `units` needs room for `len(text) // 2 + 2` hashes.
    """
    found = unspaced = at = 0
    word = np.uint64(0)
    while at < len(text):
        code, at = decode(text, at)
        info = char_info(table, code)
        units[np.uint64(found)] = word
        if info & UNSPACED:
            found += word != 0
            units[np.uint64(found)] = np.uint64(info & FOLDED) * MULTIPLIER
            found += 1
            unspaced += 1
            word = np.uint64(0)
        else:
            # Masks, not a branch: where a word ends cannot be predicted.
            inside = np.uint64(-np.int64((info & (LETTER | DIGIT | MARK)) != 0))
            found += word & ~inside != 0
            word = (word + np.uint64(info & FOLDED)) * MULTIPLIER & inside
    units[found] = word
    return found + int(word != 0), unspaced
