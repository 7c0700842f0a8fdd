"""Undoes HTTP's transfer and content encodings."""

from __future__ import annotations

import re

from corpusmill.schema import MAX_DOCUMENT_BYTES
from corpusmill.sources.compression import GZIP, ZSTD, Inflater

Body = bytes | memoryview

_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,12})[ \t]*(?:;[^\n]{0,256})?\r?\n")
_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?:<\?xml[^>]*+>\s*+)?"
    rb"<(?:!--|(?:!doctype\s+html|html|head|body|title|meta|script|style|div|table|font|h1|br|[abp])[\s>])",
    re.IGNORECASE,
)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_COMPRESSIONS = ("gzip", "x-gzip", "deflate", "br", "zstd")
_LIMIT = MAX_DOCUMENT_BYTES + 1


class BadBodyError(Exception):
    """Its message is the encoding that could not be undone."""


def looks_like_html(body: Body) -> bool:
    return _HTML.match(body, 0, 1024) is not None


def decode_body(body: Body, encodings: list[str]) -> Body:
    """A cut body gives what it holds. A bomb stops just past the size limit."""
    for encoding in reversed(",".join(encodings).lower().replace(" ", "").split(",")):
        if encoding == "chunked":
            body = _join_chunks(body)
        # Many crawlers store the decoded body under its old headers.
        elif encoding in _COMPRESSIONS and len(body) < _LIMIT and not looks_like_html(body):
            try:
                body = _decompress(body, encoding)
            except MemoryError:
                raise
            except Exception:  # Each library has its own error class.
                if _CONTROL.search(body, 0, 1024):
                    raise BadBodyError(encoding) from None
    return body


def _decompress(body: Body, encoding: str) -> bytes:
    if encoding == "br":
        import brotli

        return brotli.Decompressor().process(bytes(body), output_buffer_limit=_LIMIT)
    if encoding == "deflate":
        # Servers send it with or without the zlib wrapper.
        is_wrapped = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
        return Inflater(15 if is_wrapped else -15).decompress(body, _LIMIT)
    return (ZSTD if encoding == "zstd" else GZIP).start().decompress(body, _LIMIT)


def _join_chunks(body: Body) -> Body:
    joined, at = bytearray(), 0
    while line := _CHUNK_SIZE.match(body, at):
        if not (size := int(line[1], 16)):
            return bytes(joined)
        at = line.end() + size
        joined += body[line.end() : at]
    # Without one size line, it was not chunked. After some, keep what follows rather than lose it.
    return bytes(joined + body[at:]) if at else body
