"""Edited copies of a text, and their true similarity by the plain definition."""

import re

_UNIT = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")


def is_han(unit):
    return "\u3400" <= unit <= "\u9fff"


def shingles(text):
    units = _UNIT.findall(text.lower())
    size = 3 if sum(map(is_han, units)) * 2 > len(units) else 5
    return {" ".join(units[at : at + size]) for at in range(len(units) - size + 1)}


def jaccard(one, other):
    one, other = shingles(one), shingles(other)
    return len(one & other) / len(one | other)


def edited(text, rate, rng):
    """Replace, delete or add to about `rate` of the words or Han characters."""

    def edit(match):
        if rng.random() >= rate:
            return match[0]
        new = chr(rng.randrange(0x4E00, 0x9FA5)) if is_han(match[0]) else f" w{rng.randrange(10**6)}"
        return rng.choice([new, "", match[0] + new])

    return _UNIT.sub(edit, text)
