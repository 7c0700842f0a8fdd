"""What the network knows about a block: itself, its place, and its containers."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from corpusmill.extract import names as n
from corpusmill.extract.blocks import Blocks
from corpusmill.extract.names import name
from corpusmill.extract.tokens import Floats
from corpusmill.extract.tree import Nodes
from corpusmill.text.kernel import inline_kernel, kernel
from corpusmill.text.units import Hashes

Indices = NDArray[np.int32]

#: How many of a block's containers are described, from the inside out.
LEVELS = 4
_OWN, _PAGE_TYPES, _PER_LEVEL = 62, 6, 9
_FLAGS = np.array([n.ARTICLE, n.MAIN, n.NAV, n.HEADER, n.FOOTER, n.ASIDE, n.FORM, n.FIGURE, n.TABLE, n.ITEM, n.PRE,
                   n.QUOTE, n.CONTROL, n.NOSCRIPT, n.HIDDEN, n.HEADING, n.PARAGRAPH])  # fmt: skip
FEATURES = _OWN + _PAGE_TYPES + len(_FLAGS) + _PER_LEVEL * LEVELS

#: Half of all blocks are short menu items that the linear model is sure about. They are not looked at again.
_HOPELESS, _LONG, _FEW_BLOCKS = 0.02, 15, 60

_H1, _H2, _DIV = map(name, ("h1", "h2", "div"))
_CLOSERS = (0x2E, 0x21, 0x3F, 0x3002, 0x201D, 0x22)
# What is summed over ranges of blocks.
_SIZE, _LINKED, _MARKS, _TEASERS, _TOPIC, _TEXT_SCORE, _SUMS = range(7)


@kernel
def describe(
    nodes: Nodes, blocks: Blocks, scores: Floats, is_dated: bool, more_columns: int
) -> tuple[Floats, Indices, Floats, Indices, Indices, int]:
    """The features of the candidates, a row each, with room for `more_columns`; and the candidates.

    Also returns what `describe_context` needs: the linear model's probabilities; for each node, the next
    container out that holds more blocks; for each block, the first node with its markup; and the likely headline.
    """
    count = len(blocks)
    text_scores = scores[len(nodes) :]
    outer = np.zeros(len(nodes), np.int32)
    article = np.zeros(len(nodes), np.int32)
    path = np.zeros((len(nodes), 4), np.float32)  # Of the scores from the root down: sum, least, most, own.
    keys = np.zeros(max(len(nodes), count), np.uint64)
    for index in range(1, len(nodes)):
        node, parent = nodes[index], nodes[index].parent
        if node.stop:
            grows = nodes[parent].stop - nodes[parent].first > node.stop - node.first
            outer[index] = parent if grows else outer[parent]
            article[index] = index if node.flags & n.ARTICLE else article[parent]
            path[index, 0] = path[parent, 0] + scores[index]
            path[index, 3] = scores[index] + (0 if grows else path[parent, 3])
            path[index, 1] = min(path[parent, 1], path[index, 3])
            path[index, 2] = max(path[parent, 2], path[index, 3])
            keys[index] = node.path
    twin = first_equal(keys[: len(nodes)])
    twins = np.zeros(len(nodes), np.int32)
    for index in range(len(nodes)):
        twins[twin[index]] += nodes[index].stop - nodes[index].first > 1

    sums = np.zeros((count + 1, _SUMS), np.float64)
    title, title_rank, lead, lead_rank, mean_path, longest = 0, 0.0, 0, 0.0, 0.0, 1.0
    for index, block in enumerate(blocks):
        keys[index], box, linked = block.digest, nodes[block.box], block.linked / block.characters
        sums[index + 1, _SIZE] = sums[index, _SIZE] + block.size
        sums[index + 1, _LINKED] = sums[index, _LINKED] + block.size * linked
        sums[index + 1, _MARKS] = sums[index, _MARKS] + block.stops + block.commas
        sums[index + 1, _TEASERS] = sums[index, _TEASERS] + (linked > 0.9 and block.size > 3) + block.trails_off
        sums[index + 1, _TOPIC] = sums[index, _TOPIC] + block.size * block.topic_match
        sums[index + 1, _TEXT_SCORE] = sums[index, _TEXT_SCORE] + text_scores[index]
        rank = block.title_match + 0.4 * (box.tag == _H1) + 0.1 * ((box.flags & n.HEADING) != 0) - 0.2 * linked
        rank += 0.03 * min(path[block.node, 1] + 1, 0) - 0.5 * (block.size < 3) * (block.title_match < 0.5)
        if rank > title_rank:
            title, title_rank = index, rank
        if block.description_match * min(block.size, 30) > lead_rank:
            lead, lead_rank = index, block.description_match * min(block.size, 30)
        mean_path += path[block.node, 0] * block.size
        longest = max(longest, block.size)
    total = max(sums[count, _SIZE], 1)
    copy_of = first_equal(keys[:count])
    alike = np.empty(count, np.int32)
    groups = np.zeros((len(nodes), 4), np.float64)  # Of blocks with the same markup: count, size, linked, teasers.
    copies = np.zeros(count, np.int32)
    for index, block in enumerate(blocks):
        group = alike[index] = twin[block.box]
        groups[group, 0] += 1
        groups[group, 1] += block.size
        groups[group, 2] += sums[index + 1, _LINKED] - sums[index, _LINKED]
        groups[group, 3] += block.trails_off
        copies[copy_of[index]] += 1
    with_title, with_lead = meeting_points(nodes, title), meeting_points(nodes, lead)

    linear = np.empty(count, np.float32)
    headings = np.zeros(count + 1, np.int32)  # The last heading before each block.
    candidates, found = np.empty(count, np.int32), 0
    for index, block in enumerate(blocks):
        linear[index] = 1 / (1 + np.exp(-path[block.node, 0] - text_scores[index]))
        headings[index + 1] = index if nodes[block.node].within & n.HEADING else headings[index]
        candidates[found] = index
        found += linear[index] >= _HOPELESS or block.size >= _LONG or count < _FEW_BLOCKS

    out = np.empty((found, FEATURES + more_columns), np.float32)
    for row, index in enumerate(candidates[:found]):
        block, heading = blocks[index], headings[index]
        previous, following = blocks[max(index - 1, 0)], blocks[min(index + 1, count - 1)]
        node, box, group = nodes[block.node], nodes[block.box], alike[index]
        characters, size = block.characters, max(block.size, 1)
        wording = (
            block.size, block.size / total, block.size / longest, characters / size, block.units / size,
            block.linked / characters, block.links, block.leading_link, block.runs / size, block.strong / characters,
            block.emphasised / characters, block.digits / characters, block.capitals / size, block.marks / characters,
            block.commas, block.stops, (block.last in _CLOSERS) + 0.5 * (block.last == ord(":")), block.trails_off,
            block.title_match, block.description_match, block.topic_match,
        )  # fmt: skip
        surroundings = (
            block.line + 0.5 * following.line, block.nodes_before, following.nodes_before, block.media,
            following.media, block.controls + following.controls, previous.size, following.size,
            following.linked / following.characters, 2 * (box.tag == _H1) + (box.tag == _H2) - (box.tag == _DIV),
            index - heading, blocks[heading].linked / blocks[heading].characters,
        )  # fmt: skip
        by_title, by_lead = nodes[with_title[block.node]], nodes[with_lead[block.node]]
        own_article = article[block.node]
        place = (
            node.depth, index / count, sums[index, _SIZE] / total, title_rank, index - title,
            (sums[index, _SIZE] - sums[title, _SIZE]) / total, nodes[blocks[title].box].depth - by_title.depth,
            (sums[by_title.stop, _SIZE] - sums[by_title.first, _SIZE]) / total, box.depth - by_title.depth,
            (sums[by_lead.stop, _SIZE] - sums[by_lead.first, _SIZE]) / total if lead_rank > 8 else -1.0,
            (group == alike[lead]) * lead_rank,
            0 if not own_article else 1 if nodes[own_article].first <= title < nodes[own_article].stop else -1,
            total, _ratio(sums[count, _LINKED], total), is_dated,
        )  # fmt: skip
        likeness = (
            groups[group, 0], groups[group, 1] / total, groups[group, 1] / groups[group, 0],
            _ratio(groups[group, 2], groups[group, 1]), groups[group, 3] / groups[group, 0], copies[copy_of[index]],
            index - copy_of[index],
        )  # fmt: skip
        tokens = (
            text_scores[index], text_scores[heading], path[block.node, 0] - mean_path / total, path[block.node, 0],
            path[block.node, 1], path[block.node, 2], path[block.node, 3],
        )  # fmt: skip
        column = put(out, row, 0, wording)
        column = put(out, row, column, surroundings + place)
        column = put(out, row, column, likeness + tokens)
        for flag in range(len(_FLAGS)):
            out[row, column + flag] = (node.within & _FLAGS[flag]) != 0
        for bit in range(_PAGE_TYPES):
            out[row, column + len(_FLAGS) + bit] = nodes[0].number >> bit & 1
        column += len(_FLAGS) + _PAGE_TYPES
        container = innermost_group(nodes, outer, block.node)
        for _ in range(LEVELS):
            first, stop = nodes[container].first, nodes[container].stop
            held = sums[stop, _SIZE] - sums[first, _SIZE]
            values = (
                held / total, held / (stop - first), path[container, 3], twins[twin[container]],
                _ratio(sums[stop, _LINKED] - sums[first, _LINKED], held),
                _ratio(sums[stop, _MARKS] - sums[first, _MARKS], held),
                _ratio(sums[stop, _TEASERS] - sums[first, _TEASERS], held),
                _ratio(sums[stop, _TOPIC] - sums[first, _TOPIC], held) / (sums[count, _TOPIC] / total + 0.005),
                (sums[stop, _TEXT_SCORE] - sums[first, _TEXT_SCORE]) / (stop - first),
            )  # fmt: skip
            column = put(out, row, column, values)
            container = outer[container]
    return out, candidates[:found], linear, outer, alike, title


@intrinsic
def _as_floats(_: Any, values: Any) -> Any:
    """A tuple of mixed numbers as one of floats. Numba's own `literal_unroll` is several times slower."""
    floats = types.UniTuple(types.float32, len(values))
    return floats(values), lambda context, builder, _, arguments: context.cast(builder, arguments[0], values, floats)


@inline_kernel
def put(out: Floats, row: int, column: int, values: Any) -> int:
    """Write a tuple of numbers along a row. Returns the next column."""
    floats: Any = _as_floats(values)  # type: ignore[call-arg]
    for at in range(len(floats)):
        out[np.uint64(row), np.uint64(column + at)] = floats[at]
    return column + len(floats)


@inline_kernel
def innermost_group(nodes: Nodes, outer: Indices, node: int) -> int:
    """The smallest container that holds a block and at least one other."""
    return node if nodes[node].stop - nodes[node].first > 1 else outer[node]


@kernel
def meeting_points(nodes: Nodes, block: int) -> Indices:
    """For each node, itself or the nearest ancestor that holds this block."""
    points = np.zeros(len(nodes), np.int32)
    for index in range(1, len(nodes)):
        points[index] = index if nodes[index].first <= block < nodes[index].stop else points[nodes[index].parent]
    return points


@inline_kernel
def _ratio(part: float, whole: float) -> float:
    return part / (whole + 0.01)


@kernel
def first_equal(keys: Hashes) -> Indices:
    """For each key, the index of the first that equals it."""
    mask = (2 << int(np.log2(len(keys) + 1) + 1)) - 1
    slots = np.full(mask + 1, -1, np.int32)
    firsts = np.empty(len(keys), np.int32)
    for index, key in enumerate(keys):
        slot = np.int64(key >> np.uint64(32)) & mask
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = index
        firsts[index] = slots[slot]
    return firsts
