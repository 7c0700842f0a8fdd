"""Cuts text into the tokens that the rules count: words, numbers and marks.

Spaced scripts are cut about where spaCy's English tokenizer cuts them, because the published
thresholds were set on its tokens. In scripts without spaces each letter is a token.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from corpusmill.text import chars
from corpusmill.text.chars import char_table
from corpusmill.text.hashing import MULTIPLIER
from corpusmill.text.kernel import inline_kernel
from corpusmill.text.utf8 import Bytes, decode

#: A token is 64 bits: a hash of its text, its length in characters, and one of these kinds.
Tokens = NDArray[np.uint64]
WORD = 0
#: A word with code's punctuation inside: `max_size`, `f(x`, `n=3`.
IDENTIFIER = 1
NUMBER = 2
HAN = 3
KANA = 4
#: A letter of Thai, Lao, Khmer, Burmese or Tibetan, with its marks.
THAI = 5
END_MARK = 6
#: `。`, which unlike `.` and `！` is rare outside running text.
CHINESE_STOP = 7
ELLIPSIS = 8
PUNCTUATION = 9
BRACKET = 10
HASH = 11
BAR = 12
#: A sign of code or mathematics, such as `=`, `<` or `∑`.
OPERATOR = 13
BRACE = 14
#: Any other symbol, such as an emoji.
ICON = 15
KINDS = 16

#: For each code point: the kind of token that it is alone, and these flags.
Classes = NDArray[np.uint16]
SPACE = 1 << 4
_IN_WORD = 1 << 5
_LETTER = 1 << 6
_UPPER = 1 << 7
_MARK = 1 << 8
#: Between two word characters it may stay inside the word.
_JOINS = 1 << 9
#: It stays on a word's edge (`@name`, `pre-`), and a run of such is one token (`-----`).
_CLINGS = 1 << 10
_MAKES_IDENTIFIER = 1 << 11
_DIGIT = 1 << 12

_MAX_LENGTH = (1 << 20) - 1
#: Longer punctuation never joins two words. The bound keeps the look-ahead linear.
_MAX_JOINT = 6
_DOT, _COMMA, _HYPHEN, _SLASH, _COLON, _QUOTE, _CURLY_QUOTE = map(ord, ".,-/:'’")
_CUTS_BEFORE_LETTER = tuple(b",/:<=>~")
_CUTS_BETWEEN_DIGITS = tuple(b"*+-^")
_ENDS_ADDRESS = tuple(b'")<>')
_ABBREVIATIONS = tuple(
    int.from_bytes(word.encode())
    for word in "Mr Mrs Ms Dr Prof St Mt Jr Gen Gov Sen Rep Rev Inc Corp Co Ltd Bros vs v Calif "  # noqa: SIM905
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec".split()
)


@cache
def char_classes() -> Classes:
    table = char_table()
    classes = np.full(len(table), _IN_WORD, np.uint16)
    for flag, value in [
        (chars.DIGIT, NUMBER | _IN_WORD | _DIGIT),
        (chars.LETTER, WORD | _IN_WORD | _LETTER),
        (chars.MARK, WORD | _IN_WORD | _MARK),
        (chars.PUNCTUATION, PUNCTUATION),
        (chars.SYMBOL, ICON),
        (chars.SPACE, SPACE),
        (chars.UNSPACED, THAI),
        (chars.HAN, HAN),
    ]:
        classes[table & flag != 0] = value
    classes[(table & chars.UPPER != 0) & (classes & _LETTER != 0)] |= _UPPER
    classes[0x3040:][classes[0x3040:] == THAI] = KANA
    classes[0x2200:0x2300] = OPERATOR
    for kind, members in [
        (END_MARK, ".!?！？．‼⁇⁈⁉։؟۔।॥።။។"),
        (CHINESE_STOP, "。｡"),
        (ELLIPSIS, "…"),
        (PUNCTUATION, "～"),
        (ICON, "%&@※"),
        (BRACE, "{}"),
        (BRACKET, "()[]"),
        (HASH, "#"),
        (BAR, "|"),
        (OPERATOR, "<>=\\^_+*`×÷±"),
    ]:
        classes[list(map(ord, members))] = kind
    for flag, members in [
        (_JOINS, "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~’"),
        (_CLINGS, "-/@|~\\^+•"),
        (_MAKES_IDENTIFIER, "_=({}<>\\^*"),
    ]:
        classes[list(map(ord, members))] |= flag
    return classes


@inline_kernel
def kind_of(token: np.uint64) -> int:
    return np.int64(token) & (KINDS - 1)  # type: ignore[return-value]


@inline_kernel
def length_of(token: np.uint64) -> int:
    return np.int64(token) >> 4 & _MAX_LENGTH  # type: ignore[return-value]


@inline_kernel
def pack_token(digest: int, length: int, kind: int) -> np.uint64:
    high_bits = np.uint64(digest) * MULTIPLIER >> np.uint64(24) << np.uint64(24)
    return high_bits | np.uint64(min(length, _MAX_LENGTH) << 4 | kind)


@inline_kernel
def read_char(data: Bytes, at: int, classes: Classes) -> tuple[int, int, int]:
    """A code point, its class, and where the next one starts."""
    code, after = decode(data, at)
    return code, np.int64(classes[np.uint64(min(code, chars.FOLDED))]), after  # type: ignore[return-value]


@inline_kernel
def read_token(data: Bytes, start: int, end: int, classes: Classes, follows_word: bool) -> tuple[int, int, int, int]:
    """The digest, length, kind and end of the token at `start`, which is not white space."""
    first, first_class, at = read_char(data, start, classes)
    digest, length, kind = first, 1, first_class & (KINDS - 1)
    in_word = first_class & _IN_WORD != 0
    if not in_word and (kind == THAI or first_class & _JOINS or first_class & _CLINGS):
        next_class = SPACE
        while at < end:
            code, next_class, after = read_char(data, at, classes)
            continues = next_class & (_MARK if kind == THAI else first_class & _CLINGS)
            if not (continues or first == code == _DOT):
                break
            digest, length, at = _extend(digest, code), length + 1, after
        if first == _DOT and length > 1:
            kind = ELLIPSIS if length > 2 else PUNCTUATION
        elif follows_word:
            # The clitic of "it's" is a word of its own.
            in_word = (first in (_QUOTE, _CURLY_QUOTE)) and next_class & _LETTER != 0
        else:
            in_word = first_class & _CLINGS != 0 and next_class & _IN_WORD != 0
    if in_word:
        seen, reach = first_class, at
        while at < end:
            code, char_class, after = read_char(data, at, classes)
            if not char_class & _IN_WORD and at >= reach:
                if not char_class & _JOINS:
                    break
                reach = _joined_until(data, start, at, end, classes)
                if reach == at:
                    break
            digest, length, at = _extend(digest, code), length + 1, after
            seen |= char_class
        if seen & _LETTER:
            kind = IDENTIFIER if seen & _MAKES_IDENTIFIER else WORD
        else:
            kind = NUMBER if seen & _DIGIT else PUNCTUATION
    return digest, length, kind, at


@inline_kernel
def _extend(digest: int, code: int) -> int:
    return digest * 0x100000001B3 + code


@inline_kernel
def _joined_until(data: Bytes, start: int, at: int, end: int, classes: Classes) -> int:
    """How far the word from `start` takes in the punctuation at `at`. `at` itself if not at all."""
    mark, mark_class, after = read_char(data, at, classes)
    last, next_class, stop, marks = mark, SPACE, after, 1
    while stop < end and marks < _MAX_JOINT:
        code, next_class, beyond = read_char(data, stop, classes)
        if not next_class & _JOINS or last == code == _DOT:
            break
        last, stop, marks = code, beyond, marks + 1
    # The last byte of a longer character stands for "some small letter".
    before = np.int64(classes[min(data[at - 1], ord("z"))])
    if mark == _COLON and marks == 3 and last == _SLASH:
        reach = _address_end(data, stop, end)
    elif not next_class & _IN_WORD:
        abbreviated = mark == _DOT and (after == end or data[after] != _DOT) and _keeps_dot(data, start, at)
        reach = after if abbreviated or mark_class & _CLINGS else at
    elif next_class & _LETTER:
        if mark == _DOT:
            splits = next_class & _UPPER != 0 and before & (_LETTER | _UPPER) == _LETTER
        elif mark in (_QUOTE, _CURLY_QUOTE):
            splits = not next_class & _UPPER
        else:
            splits = mark == last == _HYPHEN or (marks == 1 and mark in _CUTS_BEFORE_LETTER)
        reach = at if splits else stop
    else:
        reach = at if mark in _CUTS_BETWEEN_DIGITS and not before & _LETTER else stop
    return reach


@inline_kernel
def _keeps_dot(data: Bytes, start: int, end: int) -> bool:
    """Whether the word is an initial or abbreviation, such as `J.`, `e.g.`, `Mr.`"""
    spelling = 0
    for at in range(max(start, end - 6), end):
        spelling = spelling << 8 | np.int64(data[at])  # type: ignore[assignment]
    letter, before = spelling & 0xFF | 0x20, spelling >> 8 & 0xFF
    return (ord("a") <= letter <= ord("z") and before in (0, _DOT)) or spelling in _ABBREVIATIONS


@inline_kernel
def _address_end(data: Bytes, start: int, end: int) -> int:
    """Where a URL ends, without the punctuation of the sentence around it."""
    at = start
    while at < end and 0x20 < data[at] < 0x7F and data[at] not in _ENDS_ADDRESS:
        at += 1
    return at - 1 if at > start and data[at - 1] in (_DOT, _COMMA) else at
