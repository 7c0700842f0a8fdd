"""Writes the chosen blocks as plain text or Markdown."""

import numpy as np
from numpy.typing import NDArray

from corpusmill.extract import names as n
from corpusmill.extract.blocks import CODE_MARK, Blocks
from corpusmill.extract.lexer import append, byte_at, is_letter, literal, search
from corpusmill.extract.names import name
from corpusmill.extract.selection import Flags
from corpusmill.extract.tree import Nodes
from corpusmill.text.kernel import borrowing_kernel, inline_kernel, kernel
from corpusmill.text.utf8 import Bytes

Indices = NDArray[np.int32]

_MAX_INDENT, _MAX_SPAN = 12, 8
#: The most that a block's indent, marker, fences and cell borders can take.
_MARKUP_BYTES = 160
_H1, _LI, _OL = map(name, ("h1", "li", "ol"))
_NEWLINE, _BLANK, _BACKSLASH, _BACKTICK, _BAR, _LESS = b"\n \\`|<"
_BULLET, _DOT, _QUOTED, _BORDER, _RULE, _LANGUAGE = map(literal, ("- ", ". ", "> ", " | ", " --- |", "language-"))


@kernel
def render(
    html: Bytes, nodes: Nodes, blocks: Blocks, text: Bytes, keep: Flags, cells: Indices, markdown: bool
) -> Bytes:
    items, numbers, indents, columns, widths = _number(nodes)
    out = np.empty(3 * len(text) + _MARKUP_BYTES * len(blocks) + 12 * _MAX_SPAN * len(nodes), np.uint8)
    size, last, row, column, is_header = 0, -1, 0, 0, False
    for index, block in enumerate(blocks):
        if not keep[index]:
            continue
        box, cell, item = nodes[block.box], cells[index], items[block.box]
        content = text[block.start : block.stop]
        if cell and nodes[cell].parent == row:
            size = _repeat(out, size, _BLANK, cell == cells[last])
        else:
            table = _table_of(nodes, cell)
            in_same_table = row and table == _table_of(nodes, row)
            if row and markdown:
                size = _end_row(out, size, column, widths[_table_of(nodes, row)], is_header)
            if last >= 0:
                is_tight = in_same_table or (item and items[blocks[last].box]) or (block.line and last == index - 1)
                size = _repeat(out, size, _NEWLINE, 2 if markdown and not is_tight else 1)
            row, column, is_header = nodes[cell].parent if cell else 0, 0, not in_same_table
            if cell:
                size = append(out, size, _BORDER[1:] if markdown else _BORDER[:0])
            elif not box.within & n.PRE:
                size = append(out, size, _QUOTED if markdown and box.within & n.QUOTE else _QUOTED[:0])
                is_first = item and (last < 0 or last < nodes[item].first)
                if box.flags & n.HEADING:
                    level = box.tag - _H1 + 1
                    size = _repeat(out, _repeat(out, size, ord("#"), level), _BLANK, 1) if markdown else size
                elif is_first:
                    size = _repeat(out, size, _BLANK, indents[item])
                    size = (
                        append(out, _digits(out, size, numbers[item]), _DOT)
                        if numbers[item] >= 0
                        else append(out, size, _BULLET)
                    )
                elif item and markdown:
                    size = _repeat(out, size, _BLANK, indents[item] + _marker_width(numbers[item]))
        while cell and column < columns[cell]:
            size = append(out, size, _BORDER if size and out[size - 1] not in (_NEWLINE, _BLANK) else _BORDER[1:])
            column += 1
        if box.within & n.PRE:
            size = _listing(out, size, content, _language(html, nodes, block.node), html, markdown)
        else:
            size = _prose(out, size, content, markdown, cell > 0, block.formulas > 0)
        last = index
    if row and markdown:
        size = _end_row(out, size, column, widths[_table_of(nodes, row)], is_header)
    return out[:size]


@kernel
def _number(nodes: Nodes) -> tuple[Indices, Indices, Indices, Indices, Indices]:
    """For each node its list item; for items their number (-1 for a bullet) and indent; for cells their column;
    and for tables their width."""
    items, numbers, indents, columns, widths = np.zeros((5, len(nodes)), np.int32)
    for index in range(1, len(nodes)):
        node, parent = nodes[index], nodes[index].parent
        items[index] = items[parent]
        if node.tag == _LI:
            numbers[index] = nodes[parent].number + columns[parent] if nodes[parent].tag == _OL else -1
            columns[parent] += 1
            above = items[parent]
            indents[index] = min(indents[above] + _marker_width(numbers[above]), _MAX_INDENT) if above else 0
            # An item of many blocks is a card or a post, and a marker on its first line would mislead.
            items[index] = index if node.stop - node.first <= 3 or node.labels[0, 1] == 0 else 0
        elif node.flags & n.CELL:
            columns[index] = columns[parent] if nodes[parent].flags & n.ROW else 0
            columns[parent] += min(max(node.number, 1), _MAX_SPAN)
            table = _table_of(nodes, index)
            widths[table] = max(widths[table], columns[index] + 1)
    return items, numbers, indents, columns, widths


@inline_kernel
def _table_of(nodes: Nodes, node: int) -> int:
    while node and not nodes[node].flags & n.TABLE:
        node = nodes[node].parent
    return node


@inline_kernel
def _marker_width(number: int) -> int:
    return 2 if number < 0 else 3 if number < 10 else 4


@borrowing_kernel
def _end_row(out: Bytes, size: int, column: int, width: int, is_header: bool) -> int:
    """Only the header row is padded: Markdown fills in the others."""
    for _ in range(width - column if is_header else 1):
        size = append(out, size, _BORDER[:2])
    if is_header:
        size = _repeat(out, _repeat(out, size, _NEWLINE, 1), _BAR, 1)
        for _ in range(width):
            size = append(out, size, _RULE)
    return size


@borrowing_kernel
def _prose(out: Bytes, size: int, content: Bytes, markdown: bool, in_cell: bool, has_formulas: bool) -> int:
    """In Markdown, text that would be read as markup is escaped."""
    in_code = False
    for at in range(len(content)):
        byte = content[at]
        if markdown:
            opens_tag = byte == _LESS and (is_letter(byte_at(content, at + 1)) or byte_at(content, at + 1) == ord("/"))
            is_markup = opens_tag or byte == _BACKTICK or (at == 0 and byte in (ord("#"), ord(">")))
            size = _repeat(
                out, size, _BACKSLASH, (is_markup and not in_code and not has_formulas) or (in_cell and byte == _BAR)
            )
            in_code ^= byte == CODE_MARK
            size = _repeat(out, size, _BACKTICK if byte == CODE_MARK else byte, 1)
        else:
            out[np.uint64(size)] = byte
            size += byte != CODE_MARK
    return size


@borrowing_kernel
def _listing(out: Bytes, size: int, content: Bytes, language: tuple[int, int], html: Bytes, markdown: bool) -> int:
    start, stop = 0, len(content)
    for at in range(len(content)):
        if content[at] > _BLANK:
            break
        start = at + 1 if content[at] == _NEWLINE else start
    while content[stop - 1] <= _BLANK:
        stop -= 1
    if not markdown:
        return append(out, size, content[start:stop])
    fence, run = 3, 0
    for at in range(start, stop):
        run = run + 1 if content[at] == _BACKTICK else 0
        fence = max(fence, run + 1)
    size = _repeat(out, append(out, _repeat(out, size, _BACKTICK, fence), html[language[0] : language[1]]), _NEWLINE, 1)
    return _repeat(out, _repeat(out, append(out, size, content[start:stop]), _NEWLINE, 1), _BACKTICK, fence)


@borrowing_kernel
def _language(html: Bytes, nodes: Nodes, node: int) -> tuple[int, int]:
    """Where a `language-python` class on or near a listing names its language."""
    for _ in range(4):
        stop = nodes[node].labels[0, 1]
        start = end = search(html, _LANGUAGE, nodes[node].labels[0, 0], stop) + len(_LANGUAGE)
        while end < min(stop, start + 20) and (is_letter(html[end]) or html[end] in (ord("+"), ord("#"))):
            end += 1
        if end > start:
            return start, end
        node = nodes[node].parent
    return 0, 0


@borrowing_kernel
def _digits(out: Bytes, size: int, number: int) -> int:
    width = 1
    while number >= 10**width:
        width += 1
    for at in range(width):
        out[size + at] = ord("0") + number // 10 ** (width - 1 - at) % 10
    return size + width


@inline_kernel
def _repeat(out: Bytes, size: int, byte: int, times: int) -> int:
    for at in range(size, size + times):
        out[at] = byte
    return size + times
