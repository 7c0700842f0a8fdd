"""Finds what a tag says beyond the page's text: metadata, opt-outs, licence links and TeX sources.

Each kernel returns a kind of run and the span of its value, which is empty if there is none.
"""

from corpusmill.extract import names as n
from corpusmill.extract.lexer import QUOTE, Spans, byte_at, find, hash_name, is_space, literal, search, starts_with
from corpusmill.extract.names import extend_name, look_up, name
from corpusmill.text.kernel import borrowing_kernel, inline_kernel
from corpusmill.text.utf8 import Bytes

_A, _HTML, _IMG, _LINK, _META, _TIME = map(name, ("a", "html", "img", "link", "meta", "time"))
_LICENSE, _CREATIVE_COMMONS = literal("license"), literal("creativecommons.org/")
_CONTENT_TYPE, _JSON_LD, _PUBLISHED = map(literal, ("content-type", "application/ld+json", 'datePublished"'))
_OPEN_GRAPH_TYPE, _SCHEMA_TYPE = literal("og:type"), literal('@type"')
_TEX, _DISPLAY = literal("math/tex"), literal("display")


@inline_kernel
def declares_charset(html: Bytes, tag: int, spans: Spans) -> bool:
    return tag == _META and (spans[n.CHARSET, 0] > 0 or starts_with(html, spans[n.KEY, 0], _CONTENT_TYPE))


@borrowing_kernel
def signal_in_tag(html: Bytes, tag: int, spans: Spans, within: int) -> tuple[int, int, int]:
    kind, slot = n.TEXT, n.CONTENT
    if tag == _META:
        for key in (n.KEY, n.PROPERTY, n.ROLE):
            kind = kind or look_up(n.META_NAMES, hash_name(html, spans[key, 0], spans[key, 1]))
    elif tag in (_A, _LINK) and not within & n.FIGURE:  # There it is a picture's licence.
        slot, host_end = n.HREF, min(spans[n.HREF, 0] + len("https://www.c"), spans[n.HREF, 1])
        if search(html, _LICENSE, spans[n.REL, 0], spans[n.REL, 1]) < spans[n.REL, 1]:
            kind = n.LICENSE
        elif search(html, _CREATIVE_COMMONS, spans[slot, 0], host_end) < host_end:
            kind = n.LICENSE_LINK
    elif tag == _HTML:
        kind, slot = n.LANGUAGE, n.LANG
    elif tag == _TIME:
        named = look_up(n.META_NAMES, hash_name(html, spans[n.ROLE, 0], spans[n.ROLE, 1]))
        kind, slot = n.PUBLISHED if named == n.PUBLISHED else n.OTHER_DATE, n.DATETIME
    elif tag == _IMG and spans[n.ALT, 1] > spans[n.ALT, 0]:
        slot = n.ALT
        kind = n.FORMULA if class_flags(html, spans[n.CLASS, 0], spans[n.CLASS, 1]) & n.TEX_IMAGE else n.TEXT
    return kind, spans[slot, 0], spans[slot, 1] if kind != n.TEXT else 0


@borrowing_kernel
def signal_in_script(html: Bytes, spans: Spans, start: int, stop: int) -> tuple[int, int, int]:
    kind_start, kind_stop = spans[n.TYPE, 0], spans[n.TYPE, 1]
    if kind_start and starts_with(html, kind_start, _TEX):
        return (
            n.DISPLAY_FORMULA if search(html, _DISPLAY, kind_start, kind_stop) < kind_stop else n.FORMULA,
            start,
            stop,
        )
    if kind_start and starts_with(html, kind_start, _JSON_LD):
        value = find(html, QUOTE, search(html, _PUBLISHED, start, stop) + len(_PUBLISHED), stop) + 1
        return n.PUBLISHED, value, find(html, QUOTE, value, stop)
    return n.TEXT, 0, 0


@borrowing_kernel
def page_types(html: Bytes, tag: int, spans: Spans, start: int, stop: int) -> int:
    """The flags of `PAGE_TYPES` that a `<meta>` gives, or a script from `start` to `stop`."""
    if tag == _META and starts_with(html, spans[n.PROPERTY, 0] or spans[n.KEY, 0], _OPEN_GRAPH_TYPE):
        return look_up(n.PAGE_TYPES, hash_name(html, spans[n.CONTENT, 0], spans[n.CONTENT, 1]))
    flags = 0
    while start < stop and starts_with(html, spans[n.TYPE, 0], _JSON_LD):
        start = find(html, QUOTE, search(html, _SCHEMA_TYPE, start, stop) + len(_SCHEMA_TYPE), stop) + 1
        flags |= look_up(n.PAGE_TYPES, hash_name(html, start, find(html, QUOTE, start, stop))) & ~n.IS_SITE
    return flags


@borrowing_kernel
def class_flags(html: Bytes, start: int, stop: int) -> int:
    flags = hashed = classes = 0
    for at in range(start, stop + 1):
        if at == stop or is_space(byte_at(html, at)):
            flags |= look_up(n.CLASSES, hashed)
            classes, hashed = classes + (hashed != 0), 0
        else:
            hashed = extend_name(hashed, byte_at(html, at))
    # Pages are read as on a wide screen, where another class may undo `hidden`.
    return flags | n.HIDDEN if flags & n.NARROW_ONLY else flags if classes == 1 else flags & ~n.HIDDEN
