"""Which Han characters are in everyday use, read from the national standards behind Python's codecs."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

#: Level 1 of GB 2312 or of Big5.
EVERYDAY_CHINESE = 1
#: Level 1 of JIS X 0208.
EVERYDAY_JAPANESE = 2

_LEVEL_ONE = (
    (EVERYDAY_CHINESE, "gb2312", range(0xB0, 0xD8), [*range(0xA1, 0xFF)]),
    (EVERYDAY_CHINESE, "big5", range(0xA4, 0xC6), [*range(0x40, 0x7F), *range(0xA1, 0xFF)]),
    (EVERYDAY_JAPANESE, "euc_jp", range(0xB0, 0xD0), [*range(0xA1, 0xFF)]),
)


@cache
def everyday_han() -> NDArray[np.uint8]:
    """Flags by code point. Index it with `min(code, 0xFFFF)`."""
    table = np.zeros(0x10000, np.uint8)
    for flag, codec, leads, trails in _LEVEL_ONE:
        # A newline after each pair keeps the decoder in step where a position is unassigned.
        pairs = np.stack(np.meshgrid(leads, trails, ord("\n")), axis=-1).astype(np.uint8)
        codes = np.frombuffer(pairs.tobytes().decode(codec, "ignore").encode("utf-16-le"), np.uint16)
        table[codes[codes >= 0x4E00]] |= flag
    return table
