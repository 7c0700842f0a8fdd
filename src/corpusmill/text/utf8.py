"""Arrow strings as the flat buffers that kernels read, and back."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.text.kernel import inline_kernel

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]


def utf8_buffers(texts: pa.Array) -> tuple[Bytes, Offsets]:
    """Row i is `data[offsets[i]:offsets[i + 1]]`. Offsets start at 0; a null reads as empty."""
    if texts.null_count:
        texts = texts.fill_null("")
    if len(texts) == 0:
        return np.frombuffer(b"", np.uint8), np.zeros(1, np.int64)
    _, offset_buffer, data_buffer = texts.buffers()
    width = np.int64 if texts.type in (pa.large_string(), pa.large_binary()) else np.int32
    offsets = np.frombuffer(offset_buffer, width, len(texts) + 1, texts.offset * width().itemsize)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    data.flags.writeable = False  # Numba compiles read-only and writable arrays separately.
    return data, offsets.astype(np.int64) - offsets[0]


def utf8_array(data: Bytes, offsets: Offsets) -> pa.Array:
    """The inverse of `utf8_buffers`. The caller vouches that each row is whole characters."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


@inline_kernel
def decode(data: Bytes, at: int) -> tuple[int, int]:
    """The code point that starts at `at`, and where the next one starts. `data` is valid UTF-8."""
    # Unsigned indices spare Numba its check for negative ones.
    lead = np.int64(data[np.uint64(at)])
    code, width = lead, 1
    if lead >= 0x80:
        width = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
        code = (lead & (0x7F >> width)) << 6 | np.int64(data[np.uint64(at + 1)]) & 0x3F
        if width > 2:
            code = code << 6 | np.int64(data[np.uint64(at + 2)]) & 0x3F
        if width > 3:
            code = code << 6 | np.int64(data[np.uint64(at + 3)]) & 0x3F
    return code, at + width  # type: ignore[return-value]


@inline_kernel
def append(out: Bytes, size: int, part: Bytes) -> int:
    """Copy `part` to `out` from `size` on. Returns the new size."""
    # With a slice and a plain index this compiles to vector moves; slice assignment does not.
    room = out[size:]
    for at in range(len(part)):
        room[at] = part[at]
    return size + len(part)
