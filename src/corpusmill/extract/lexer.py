"""Reads HTML's syntax from undecoded bytes, as the WHATWG tokenizer does.

This works before decoding because no encoding of the web, apart from UTF-16 and ISO-2022-JP, uses the bytes
of `<>"'=/&` or white space inside another character.
"""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from corpusmill.extract.names import ATTRIBUTES, BLOCK, TAGS, extend_name, look_up, name
from corpusmill.text.kernel import borrowing_kernel, inline_kernel
from corpusmill.text.utf8 import Bytes

#: For each attribute slot: where its value starts and ends. Both are 0 if the tag lacks it.
Spans = NDArray[np.int64]

LESS, GREATER, SLASH, EQUALS, BANG, DASH, QUOTE, APOSTROPHE = b"<>/=!-\"'"


def literal(text: str) -> Bytes:
    return np.frombuffer(text.encode(), np.uint8)


_COMMENT_OPEN, _COMMENT_CLOSE, _SCRIPT_OPEN, _SCRIPT_CLOSE = map(literal, ("<!--", "-->", "<script", "</script"))
_SVG, _FOREIGN_OBJECT = name("svg"), name("foreignObject")

# Most of a page is skipped, not read, and the C library skips 20 times faster than a loop.
_memchr: Any = types.ExternalFunction("memchr", types.intp(types.intp, types.intc, types.intp))


@inline_kernel
def find(html: Bytes, byte: int, start: int, stop: int) -> int:
    """The first place of `byte` from `start`, or `stop`."""
    base = np.int64(html.ctypes.data)
    found = _memchr(base + start, byte, max(stop - start, 0))
    return found - base if found else stop


@inline_kernel
def byte_at(html: Bytes, at: int) -> int:
    """Past the end it is `>`, which ends every name."""
    return np.int64(html[np.uint64(at)]) if at < len(html) else GREATER  # type: ignore[return-value]


@inline_kernel
def is_space(byte: int) -> bool:
    return byte <= 0x20


@inline_kernel
def is_letter(byte: int) -> bool:
    return 0x61 <= byte | 0x20 <= 0x7A


@inline_kernel
def ends_name(byte: int) -> bool:
    return (byte <= 0x20) | (byte == SLASH) | (byte == GREATER)


@borrowing_kernel
def starts_with(html: Bytes, at: int, word: Bytes) -> bool:
    """Ignoring case."""
    same = 0
    while same < len(word) and at + same < len(html) and html[at + same] | 0x20 == word[same] | 0x20:
        same += 1
    return same == len(word)


@borrowing_kernel
def search(html: Bytes, word: Bytes, start: int, stop: int) -> int:
    """The first place of `word`, whose first byte must match in case too; or `stop`."""
    at = find(html, word[0], start, stop)
    while at < stop and not starts_with(html, at, word):
        at = find(html, word[0], at + 1, stop)
    return at


@inline_kernel
def read_name(html: Bytes, at: int) -> tuple[int, int]:
    """The hash of the name at `at`, and its end."""
    hashed = 0
    while not ends_name(byte_at(html, at)):
        hashed = extend_name(hashed, byte_at(html, at))
        at += 1
    return hashed, at


@borrowing_kernel
def hash_name(html: Bytes, start: int, stop: int) -> int:
    hashed = 0
    for at in range(start, stop):
        hashed = extend_name(hashed, html[at])
    return hashed


@inline_kernel
def read_attributes(html: Bytes, at: int, spans: Spans) -> tuple[int, int, bool]:
    """Fill `spans`. Returns the place after the tag, how many attributes it has, and whether it ends in `/>`."""
    for slot in range(len(spans)):
        spans[slot, 0] = spans[slot, 1] = 0
    count, closed = 0, False
    while byte_at(html, at) != GREATER:
        byte = byte_at(html, at)
        at += 1
        closed = byte == SLASH
        if closed or is_space(byte):
            continue
        hashed = extend_name(0, byte)
        while not ends_name(byte_at(html, at)) and byte_at(html, at) != EQUALS:
            hashed = extend_name(hashed, byte_at(html, at))
            at += 1
        while is_space(byte_at(html, at)):
            at += 1
        start = stop = at
        if byte_at(html, at) == EQUALS:
            at += 1
            while is_space(byte_at(html, at)):
                at += 1
            byte = byte_at(html, at)
            if byte in (QUOTE, APOSTROPHE):
                start, stop = at + 1, find(html, byte, at + 1, len(html))
                at = stop + 1
            else:
                start = at
                while not is_space(byte_at(html, at)) and byte_at(html, at) != GREATER:
                    at += 1
                stop = at
        slot = look_up(ATTRIBUTES, hashed)
        if not spans[slot, 0]:
            spans[slot, 0], spans[slot, 1] = start, stop
        count += 1
    return at + 1, count, closed


@borrowing_kernel
def comment_end(html: Bytes, at: int) -> int:
    """The place after the comment, doctype or other non-tag that starts with the `<` at `at`."""
    end = find(html, GREATER, at, len(html))
    if starts_with(html, at, _COMMENT_OPEN):
        while end < len(html):
            last = end - 1 - (html[end - 1] == BANG and end > at + 6)
            if html[last] == DASH and html[last - 1] == DASH:
                break
            end = find(html, GREATER, end + 1, len(html))
    return end + 1


@borrowing_kernel
def end_tag(html: Bytes, at: int, tag: int) -> int:
    """Where the next end tag of this name starts, or the page's end."""
    at = find(html, LESS, at, len(html))
    while at < len(html):
        if byte_at(html, at + 1) == SLASH:
            hashed, after = read_name(html, at + 2)
            if hashed == tag:
                break
            at = after - 1
        at = find(html, LESS, at + 1, len(html))
    return at


@borrowing_kernel
def script_end(html: Bytes, at: int) -> int:
    """Like `end_tag`. Inside `<!-- -->`, a script may write a whole other script."""
    commented = inner = False
    at = find(html, LESS, at, len(html))
    while at < len(html):
        following = byte_at(html, at + 1)
        if following == SLASH and starts_with(html, at, _SCRIPT_CLOSE) and ends_name(byte_at(html, at + 8)):
            if not inner:
                break
            inner = False
        elif commented:
            inner |= starts_with(html, at, _SCRIPT_OPEN) and ends_name(byte_at(html, at + 7))
        else:
            commented = following == BANG and starts_with(html, at, _COMMENT_OPEN)
        start, at = at, find(html, LESS, at + 1, len(html))
        if commented and search(html, _COMMENT_CLOSE, start, at) < at:
            commented = inner = False
    return at


@borrowing_kernel
def svg_end(html: Bytes, at: int) -> int:
    """Like `end_tag`, but pictures nest, and a block of HTML ends one that was left open."""
    depth, in_html = 1, False
    at = find(html, LESS, at, len(html))
    while at < len(html):
        closes = byte_at(html, at + 1) == SLASH
        tag, after = read_name(html, at + 1 + closes)
        if tag == _SVG:
            after = find(html, GREATER, after, len(html))
            depth += -1 if closes else html[after - 1] != SLASH
        elif tag == _FOREIGN_OBJECT:
            in_html = not closes
        if depth == 0 or (not in_html and look_up(TAGS, tag) & BLOCK):
            break
        at = find(html, LESS, after, len(html))
    return at
