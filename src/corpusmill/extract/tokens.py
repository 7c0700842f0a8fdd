"""The hashed tokens that the linear model weighs: the words in class names, and those of the text."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.extract import names as n
from corpusmill.extract.blocks import Blocks
from corpusmill.extract.lexer import is_letter, literal, search
from corpusmill.extract.tree import Nodes
from corpusmill.text.chars import CharTable
from corpusmill.text.hashing import MULTIPLIER, scramble
from corpusmill.text.kernel import borrowing_kernel, inline_kernel, kernel
from corpusmill.text.units import Hashes, hash_units
from corpusmill.text.utf8 import Bytes

Tokens = NDArray[Any]
Floats = NDArray[np.float32]

BUCKET_BITS = 18
#: `owner` is a node's index, or for a block its own index plus the number of nodes.
TOKEN = np.dtype([("owner", "i4"), ("bucket", "i4"), ("weight", "f4")])

_LABEL_WORDS, _TEXT_UNITS = 10, 24
#: A Han character says about as much as this share of a word. One model then serves both languages.
_HAN_WORTH = 0.6
_TAG, _WORD, _STEM, _ENDING, _UNIT, _PAIR, _OPENING, _SHAPE = range(1, 9)
_SEEN_BITS = 1 << 13
_DOTS, _ELLIPSIS = literal("..."), literal("…")


def _unit(word: str) -> int:
    return reduce(lambda hashed, char: (hashed + ord(char)) * int(MULTIPLIER) % 2**64, word, 0)


#: Words that say nothing about a title's topic.
_COMMON_WORDS = "the a an and of to in for on is with you your how what s"
_COMMON = np.array(list(map(_unit, _COMMON_WORDS.split())), np.uint64)


@kernel
def read_words(
    html: Bytes, nodes: Nodes, blocks: Blocks, text: Bytes, title: Bytes, description: Bytes, table: CharTable
) -> Tokens:
    """The page's tokens. Each block also gets its size, its hash, and what it shares with the title."""
    longest = max(len(title), len(description))
    for block in blocks:
        longest = max(longest, block.stop - block.start)
    units = np.empty(longest // 2 + 2, np.uint64)
    seen = np.zeros(_SEEN_BITS, np.uint8)
    title_pairs = _mark_pairs(units[: hash_units(title, table, units)[0]], seen, 1)
    description_pairs = _mark_pairs(units[: hash_units(description, table, units)[0]], seen, 2)

    tokens = np.empty(len(nodes) * (3 + 4 * _LABEL_WORDS) + len(blocks) * (3 + 2 * _TEXT_UNITS), TOKEN)
    count = 0
    before = np.zeros(len(blocks) + 1, np.float32)
    for index, block in enumerate(blocks):
        found, unspaced = hash_units(text[block.start : block.stop], table, units)
        block.units, block.size = found, found - (1 - _HAN_WORTH) * unspaced
        before[index + 1] = before[index] + block.size
        digest, in_title, in_description, on_topic = np.uint64(block.signs) * MULTIPLIER, 0, 0, 0
        for at in range(found):
            digest = (digest + units[at]) * MULTIPLIER
            if 0 < at < 64:
                marks = seen[_pair(units, at) >> np.uint64(51)]
                in_title, in_description = in_title + (marks & 1), in_description + (marks >> 1 & 1)
                on_topic += marks & 1 if unspaced * 2 > found else seen[units[at] >> np.uint64(51)] >> 2
        block.topic_match = on_topic / (min(found, 64) + 3)
        ending = text[max(block.start, block.stop - 16) : block.stop]
        block.trails_off = search(ending, _DOTS, 0, len(ending)) < len(ending) or search(
            ending, _ELLIPSIS, 0, len(ending)
        ) < len(ending)
        block.digest = digest
        block.title_match = 2 * in_title / max(found - 1 + title_pairs, 1)
        block.description_match = in_description / max(min(found - 1, description_pairs, 63), 4)
        count = _text_tokens(
            tokens, count, len(nodes) + index, block, units[: min(found, _TEXT_UNITS)], unspaced * 2 > found
        )
    for index in range(1, len(nodes)):
        node = nodes[index]
        if node.stop:
            share = (before[node.stop] - before[node.first]) / max(before[-1], 1)
            reach = (
                0 if node.stop - node.first <= 2 and share < 0.15 else 1 if share < 0.15 else 2 if share < 0.6 else 3
            )
            count = _label_tokens(tokens, count, index, node, html, reach)
            node.path = scramble(nodes[node.parent].path * MULTIPLIER + node.path)
    return tokens[:count]


@borrowing_kernel
def _label_tokens(tokens: Tokens, count: int, owner: int, node: Any, html: Bytes, reach: int) -> int:
    """`reach` is how much of the page the node holds: "sidebar" on a wrapper of all of it means nothing."""
    count = _add(tokens, count, owner, np.uint64(node.tag + (node.flags & n.HIDDEN)), _TAG + 16 * reach, 1)
    first, words = count, 0
    node.path = np.uint64(node.tag)
    for label in range(3):
        at, stop = node.labels[label, 0], node.labels[label, 1]
        while at < stop and words < _LABEL_WORDS:
            start, word, stem, ending = at, np.uint64(0), np.uint64(0), np.uint64(0)
            # A word ends at a non-letter, or where camelCase starts the next.
            while at < stop and is_letter(html[at]) and not (at > start and html[at] < 0x60 < html[at - 1]):
                letter = np.uint64(html[at] & 0x1F)
                word, ending = (word + letter) * MULTIPLIER, (ending << np.uint64(5) | letter) & np.uint64(0xFFFFF)
                stem = word if at - start < 4 else stem
                at += 1
            if at - start >= 2:
                words += 1
                if label == 0 and words <= 2:
                    node.path += word
                count = _add(tokens, count, owner, word, _WORD + 16 * reach, 1)
                if reach < 3:
                    count = _add(tokens, count, owner, stem, _STEM, 1)
                    count = _add(tokens, count, owner, ending, _ENDING, 1)
            at += at == start
    for at in range(first, count):
        tokens[at].weight = 1 / np.sqrt(words)
    return count


@borrowing_kernel
def _text_tokens(tokens: Tokens, count: int, owner: int, block: Any, units: Hashes, unspaced: bool) -> int:
    length = int(np.log2(block.size + 1) * 1.5)
    linked = (3 * block.linked + block.characters - 1) // block.characters
    count = _add(tokens, count, owner, np.uint64(length * 8 + linked * 2 + (block.stops > 0)), _SHAPE, 1)
    count = _add(tokens, count, owner, np.uint64(block.last + 0x100000 if block.marks else 0), _SHAPE, 0.5)
    weight = 1 / np.sqrt(max(block.units, 1))
    for at in range(len(units)):
        count = _add(tokens, count, owner, units[at], _UNIT, weight / 2 if unspaced else weight)
        if at and (unspaced or block.units < 12):
            count = _add(tokens, count, owner, _pair(units, at), _PAIR, weight)
    return _add(tokens, count, owner, units[0], _OPENING, 0.5) if len(units) else count


@inline_kernel
def _add(tokens: Tokens, count: int, owner: int, hashed: np.uint64, kind: int, weight: float) -> int:
    token = tokens[np.uint64(count)]
    token.owner, token.weight = owner, weight
    token.bucket = (hashed ^ hashed >> np.uint64(29) ^ np.uint64(kind << 52)) * MULTIPLIER >> np.uint64(
        64 - BUCKET_BITS
    )
    return count + 1


@inline_kernel
def _pair(units: Hashes, at: int) -> np.uint64:
    return (units[at - 1] * MULTIPLIER + units[at]) * MULTIPLIER


@borrowing_kernel
def _mark_pairs(units: Hashes, seen: Bytes, mark: int) -> int:
    for at in range(1, len(units)):
        seen[_pair(units, at) >> np.uint64(51)] |= mark
    for unit in units:
        seen[unit >> np.uint64(51)] |= 4 * (mark == 1 and unit not in _COMMON)
    return max(len(units) - 1, 0)


@kernel
def weigh(tokens: Tokens, weights: Floats, owners: int) -> Floats:
    """Each node's and block's own score."""
    scores = np.zeros(owners, np.float32)
    for token in tokens:
        scores[np.uint32(token.owner)] += weights[np.uint32(token.bucket)] * token.weight
    return scores
