"""How much of a text is Chinese, Japanese, Korean, English or something else.

The unit is about one word. Prose counts in full; code, menus, tables and the Latin terms inside a
Chinese sentence count for little, since they look alike in every language.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.filters.han import EVERYDAY_JAPANESE, everyday_han
from corpusmill.text.chars import FOLDED, HAN, LETTER, MARK, UNSPACED, UPPER, CharTable, char_info, char_table
from corpusmill.text.hashing import MULTIPLIER
from corpusmill.text.kernel import inline_kernel, kernel
from corpusmill.text.utf8 import Bytes, Offsets, decode, utf8_array, utf8_buffers

# Frequent in English and rare in other languages. At most eight letters each: a word is packed in a uint64.
_ENGLISH = """
the and that with this you from which they their there these those what when where while who whom why how
would could should can cannot not but are were been being has having does did doing your yours our his him she
it its itself them than then about above after again against before below between both because during each few
more most much many other others some such only own same through under until very into onto out up down off
any every another without within across along around among since though although however always never often
still just here now new get gets got make makes made take use used uses using like know need needs want see
said says say going think look find work works first last next one two three year years day days time people
way well good great best right may might must shall if or yes please thank thanks hello world free read learn
home help back high long little things thing something anything nothing known called based born available
"""
# Frequent in English, but also a word elsewhere.
_SHARED = "of to in is for on as at by be was we will have had an a i he her my me so no do all also over us"
_WORD_BITS = 11
_ENGLISH_WEIGHT, _SHARED_WEIGHT = 3, 1

#: A longer text is judged on evenly spaced windows that add up to this many bytes.
_BYTES_READ = 6144
_WINDOWS = 24
#: A line is cut into passages of this many words, so that one line may hold several languages.
_PASSAGE_WORDS = 40
_NON_PROSE_WEIGHT = 0.04
#: About how many bytes of unplaced text the trigram detector gets.
_SAMPLE_BYTES = 480
_SAMPLE_PIECES = 4

CHINESE, JAPANESE, KOREAN, ENGLISH, UNPLACED = range(5)


@dataclass(frozen=True)
class Census:
    #: A row per text: its amount of CHINESE, JAPANESE, KOREAN, ENGLISH and UNPLACED text.
    amounts: NDArray[np.float64]
    #: Pieces of each text's unplaced part.
    samples: pa.Array


def take_census(texts: pa.Array) -> Census:
    amounts, *samples = _count(*utf8_buffers(texts), char_table(), everyday_han(), _english_words())
    return Census(amounts, utf8_array(*samples))


@cache
def _english_words() -> NDArray[np.uint64]:
    """An open-addressed table of (packed word, weight)."""
    table = np.zeros((1 << _WORD_BITS, 2), np.uint64)
    for words, weight in ((_ENGLISH, _ENGLISH_WEIGHT), (_SHARED, _SHARED_WEIGHT)):
        for word in words.split():
            packed = int.from_bytes(word.encode()[-8:])
            slot = (packed * int(MULTIPLIER)) % (1 << 64) >> (64 - _WORD_BITS)
            while table[slot, 0]:
                slot = (slot + 1) % len(table)
            table[slot] = packed, weight
    return table


@inline_kernel
def _english_weight(words: NDArray[np.uint64], packed: np.uint64) -> np.int64:
    slot = (packed * MULTIPLIER) >> np.uint64(64 - _WORD_BITS)
    while words[slot, 0] != packed and words[slot, 0] != 0:
        slot = (slot + np.uint64(1)) & np.uint64((1 << _WORD_BITS) - 1)
    return np.int64(words[slot, 1])


@inline_kernel
def _is_code_symbol(code: int) -> bool:
    """One of `{}<=>_\\|/`."""
    return 0x3C <= code <= 0x3E or 0x7B <= code <= 0x7D or code == 0x5F or code == 0x5C or code == 0x2F


@inline_kernel
def _word_start(data: Bytes, at: int, start: int, end: int) -> int:
    """A place in [start, end] near `at` where a word starts, or at least a character."""
    for near in range(at, max(start, at - 24), -1):
        if data[near - 1] <= 0x20:
            return near
    while at < end and data[at] & 0xC0 == 0x80:
        at += 1
    return at


@kernel
def _count(
    data: Bytes, offsets: Offsets, chars: CharTable, han_table: NDArray[np.uint8], words: NDArray[np.uint64]
) -> tuple[NDArray[np.float64], Bytes, Offsets]:
    rows = len(offsets) - 1
    amounts = np.zeros((rows, UNPLACED + 1))
    samples = np.empty(len(data) + rows * _SAMPLE_PIECES * 2, np.uint8)
    sample_offsets = np.zeros(rows + 1, np.int64)
    # The passages that are prose, and those that are not, set end to end.
    unplaced = np.empty((2, 4 * _BYTES_READ), np.uint8)
    for row in range(rows):
        start, end = offsets[row], offsets[row + 1]
        windows = 1 if end - start <= _BYTES_READ else _WINDOWS
        width = min(end - start, _BYTES_READ) // windows
        han = chinese_only = hiragana = katakana = hangul = prose_bytes = other_bytes = 0
        english = prose = not_prose = 0.0
        for window in range(windows):
            first = start + (end - start) * window // windows
            stop = end if windows == 1 else _word_start(data, first + width, first, end)
            at = _word_start(data, first, start, end)
            while at < stop:
                passage, east_asian = at, han + hiragana + katakana + hangul
                latin = lower = foreign = evidence = symbols = 0
                while at < stop and latin + foreign < _PASSAGE_WORDS:
                    code, after = decode(data, at)
                    info = char_info(chars, code)
                    if not info & LETTER:
                        at = after
                        symbols += _is_code_symbol(code)
                        if code == 0x0A:
                            break
                    elif info & HAN:
                        han += 1
                        chinese_only += not han_table[min(code, 0xFFFF)] & EVERYDAY_JAPANESE or code == 0x662F
                        at = after
                    elif 0x3040 <= code <= 0x30FF or 0xFF66 <= code <= 0xFF9F:
                        hiragana += code < 0x30A0
                        katakana += code >= 0x30A0
                        at = after
                    elif 0xAC00 <= code <= 0xD7A3:
                        hangul += 1
                        at = after
                    elif 0x370 <= info & FOLDED < 0x1D00 or 0x2C00 <= info & FOLDED < 0x1D400:
                        # Another script. Six letters stand for a word, as some put no spaces.
                        for _ in range(6):
                            at = after
                            if at >= stop:
                                break
                            code, after = decode(data, at)
                            if code < 0x370 or not char_info(chars, code) & (LETTER | MARK):
                                break
                        foreign += 1
                    else:
                        capital, packed, letters = info & UPPER, np.uint64(0), 0
                        while info & (LETTER | MARK) and not info & UNSPACED and not 0xAC00 <= code <= 0xD7A3:
                            packed = packed << np.uint64(8) | np.uint64(min(info & FOLDED, 0xFF))
                            letters += 1
                            at = after
                            if at >= stop:
                                break
                            code, after = decode(data, at)
                            info = char_info(chars, code)
                        latin += 1
                        lower += not capital and letters > 1
                        evidence += _english_weight(words, packed)
                east_asian = han + hiragana + katakana + hangul - east_asian
                count = latin + foreign
                is_code = symbols * 5 > count
                weight = _NON_PROSE_WEIGHT if is_code or east_asian * 2 > count else 1.0
                if count == 0:
                    continue
                if foreign * 2 < latin and evidence * 10 >= latin * 4:
                    english += latin * weight * min(1.0, 0.2 + latin / 8)
                    continue
                is_prose = weight == 1.0 and east_asian == 0 and (lower + foreign) * 2 > count
                is_prose &= count >= 6 or foreign > latin
                length = at - passage
                if is_prose:
                    prose += count
                    unplaced[0, prose_bytes : prose_bytes + length] = data[passage:at]
                    prose_bytes += length
                elif east_asian == 0:
                    not_prose += count * _NON_PROSE_WEIGHT
                    for step in range(length):
                        unplaced[1, other_bytes + step] = data[passage + step]
                    other_bytes += length
                else:
                    not_prose += count * _NON_PROSE_WEIGHT

        # The three languages share Han characters, so their own letters divide them. Chinese text
        # quotes katakana names more often than it quotes the hiragana that Japanese grammar needs.
        signs = (2.5 * chinese_only + 0.02 * han, hiragana + 0.3 * katakana, 1.0 * hangul)
        squares = signs[0] ** 2 + signs[1] ** 2 + signs[2] ** 2
        if squares:
            for language in (CHINESE, JAPANESE, KOREAN):
                amount = han + 0.5 * (hiragana + katakana + hangul)
                amounts[row, language] = amount * signs[language] ** 2 / squares
        amounts[row, ENGLISH] = english
        # What is not prose takes the language of the prose around it, if there is enough of that.
        has_prose = amounts[row].sum() + prose > 2 * not_prose
        amounts[row, UNPLACED] = prose if has_prose else prose + not_prose * 4
        pool = unplaced[0, :prose_bytes] if has_prose or other_bytes == 0 else unplaced[1, :other_bytes]
        sample_offsets[row + 1] = _copy_sample(pool, samples, sample_offsets[row])
    return amounts, samples[: sample_offsets[rows]], sample_offsets


@kernel
def _copy_sample(pool: Bytes, samples: Bytes, at: int) -> int:
    pieces = 1 if len(pool) <= _SAMPLE_BYTES + 128 else _SAMPLE_PIECES
    for piece in range(pieces):
        first, stop = 0, len(pool)
        if pieces > 1:
            first = _word_start(pool, len(pool) * piece // pieces, 0, len(pool))
            stop = _word_start(pool, first + _SAMPLE_BYTES // pieces, first, len(pool))
        for index in range(first, stop):
            samples[at] = pool[index]
            at += 1
    return at
