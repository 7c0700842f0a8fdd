"""Frequent words that tell English from the other languages written in Latin letters."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from corpusmill.text.hashing import MULTIPLIER
from corpusmill.text.kernel import inline_kernel

WordTable = NDArray[np.int64]

#: What one word adds to the case for English. In English prose the mean is about 1.3.
ENGLISH_WORD, SHARED_WORD, FOREIGN_WORD = 3, 1, -3

_ENGLISH = """
the and that with this you from which they their there these those what when where while who whom why how
would could should can cannot not but are were been being has having does did doing your yours our his him she
it its itself them than then about above after again against before below between both because during each few
more most much many other others some such only own same through under until very into onto out up down off
any every another without within across along around among since though although however always never often
still just here now new get gets got make makes made take use used uses using like know need needs want see
said says say going think look find work works first last next one two three year years day days time people
way well good great best right may might must shall if or yes please thank thanks hello world free read learn
help back high long little things thing something anything nothing known called based born available include
includes including given value values returns number following total example default between small large
"""
# Frequent in English, but also a word elsewhere.
_SHARED = "of to in is for on as at by be was we will have had an a i he her my me so no do all also over us"
# The Romance, Germanic and Slavic languages, then Finnish, Hungarian, Turkish, Malay, Tagalog and Swahili.
_FOREIGN = """
de la le les des du un une et est que qui dans pour sur avec pas au aux ce il nous vous sont par ne je mais ou
el los las del una por para con se es en su al lo como pero y da das dos em um uma ao na mais di che della dei
gli nel sono alla anche non cu din pe der die und ist nicht mit von den dem ein eine auf sich auch zu im sie
wir ich oder bei wird aus het een van dat niet zijn voor op te ook naar wordt bij och att det som av og til er
ikke af jeg har ett nie jest od za po ve si jak ako sa ja ei oli ovat az egy hogy nem bir bu ile dan yang
untuk dengan ini itu dari tidak ang mga ng kwa ya wa katika ni
"""
_BITS = 12


@cache
def word_table() -> WordTable:
    """An open-addressed table of (word, weight). A word is its last eight bytes."""
    table = np.zeros((1 << _BITS, 2), np.int64)
    for words, weight in ((_ENGLISH, ENGLISH_WORD), (_SHARED, SHARED_WORD), (_FOREIGN, FOREIGN_WORD)):
        for word in words.split():
            packed = int.from_bytes(word.encode()[-8:])
            slot = (packed * int(MULTIPLIER)) % (1 << 64) >> (64 - _BITS)
            while table[slot, 0]:
                slot = (slot + 1) % len(table)
            table[slot] = packed, weight
    return table


@inline_kernel
def word_weight(table: WordTable, packed: int) -> int:
    slot = (np.uint64(packed) * MULTIPLIER) >> np.uint64(64 - _BITS)
    while (table[slot, 0] != packed) & (table[slot, 0] != 0):
        slot = (slot + np.uint64(1)) & np.uint64((1 << _BITS) - 1)
    return table[slot, 1]
