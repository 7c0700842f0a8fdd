import random
import re

import numpy as np
import pyarrow as pa
import pytest

from corpusmill.text import tokens
from corpusmill.text.segment import segment

PIECES = [*"aB7 .,-'\n\n\t\r\u3000\xa0中國。あก\u0e31é😀\ufe0f#|{…:/\U000e0041", "the", "://", "...", "Mr", "```"]


def random_texts(seed, count=300):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(40))) for _ in range(count)]


def pieces_of(text):
    """The tokens as strings. They hold every character but white space, so their lengths tell."""
    ends = np.cumsum(segment(pa.array([text])).tokens >> 4 & 0xFFFFF).tolist()
    letters = "".join(text.split())
    return [letters[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def lines_by_row(text):
    lines = [bytes(text.data[line["start"] : line["end"]]).decode() for line in text.lines]
    return [lines[first:end] for first, end in zip(text.bounds, text.bounds[1:], strict=False)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('He said, "Stop (now)!"', 'He said , " Stop ( now ) ! "'),
        ("It's a well-known and/or rare O'Neil", "It 's a well - known and / or rare O'Neil"),
        ("Mr. J. Lee of the U.S. left, e.g. today.", "Mr. J. Lee of the U.S. left , e.g. today ."),
        ("$1,250.50 or 3.5% in 2019-2020, COVID-19", "$ 1,250.50 or 3.5 % in 2019 - 2020 , COVID-19"),
        ("See https://a.example/x-y?z=1. Or a.example", "See https://a.example/x-y?z=1 . Or a.example"),
        ("wait...what end.Next ----- ## @name", "wait ... what end . Next ----- # # @name"),
        ("用iPhone15拍照，很好。", "用 iPhone15 拍 照 ， 很 好 。"),
        ("cafe\u0301 ที่นี่", "cafe\u0301 ที่ นี่"),
    ],
)
def test_tokens(text, expected):
    assert pieces_of(text) == expected.split()


@pytest.mark.parametrize("skip", [0, 7])
def test_lines_and_counts_match_plain_python(skip):
    texts = random_texts(skip)
    found = segment(pa.array(texts)[skip:])
    texts = texts[skip:]
    lines = [[line.strip() for line in text.split("\n") if line.strip()] for text in texts]
    assert lines_by_row(found) == lines
    assert found.lines["chars"].tolist() == [len(line) for row in lines for line in row]
    assert found.chars.tolist() == [len(text.rstrip()) for text in texts]
    assert found.total(found.lines["breaks"]).tolist() == [text.rstrip().count("\n") for text in texts]
    assert found.length().tolist() == [len("".join(text.split())) for text in texts]
    assert found.count(tokens.HAN).tolist() == [len(re.findall("[中國]", text)) for text in texts]


def test_taking_rows_equals_segmenting_them():
    texts = pa.array(random_texts(1))
    rows = np.random.default_rng(1).permutation(len(texts))[:100]
    whole = segment(texts)
    assert len(whole.prose.words) == len(texts)  # Fills what `take` carries over.
    taken, fresh = whole.take(rows), segment(texts.take(rows))
    assert lines_by_row(taken) == lines_by_row(fresh)
    assert taken.words.tolist() == fresh.words.tolist()
    assert taken.technical.tolist() == fresh.technical.tolist()


def test_null_blank_and_invisible_texts_have_no_words():
    assert segment(pa.array([None, "", " \n\n", "❤\ufe0f \u200b"])).words.tolist() == [0, 0, 0, 0]


def test_chinese_is_told_by_its_share_of_the_words():
    texts = ["我们用 Python 和 NumPy 写了 two small tools", "傳統漢字", "The word 中文 means the Chinese language", ""]
    assert segment(pa.array(texts)).chinese.tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("line", "technical"),
    [
        ("total = sum(row[2] for row in rows)", True),
        ("console.log(message);", True),
        ("}", True),
        ("| 城市 | 人口 |", True),
        ("Berlin\tGermany\tlarge", True),
        ("2019 4,512 3.7 12.9", True),
        (r"E = \frac{1}{2} m v^2", True),
        ("Revenue rose 12.5% to $4.2 billion in the third quarter (see below).", False),
        ("Call the max_size option when the queue is likely to grow without bound.", False),
        ("**Note** that this is bold", False),
        ("全年国内生产总值126万亿元，比上年增长5.2%。", False),
    ],
)
def test_technical_lines(line, technical):
    assert segment(pa.array([line])).technical.tolist() == [technical]


def test_fenced_and_enclosed_lines_are_technical_but_a_stray_fence_is_not_a_block():
    texts = ["Run:\n```\nmake all\n```\nDone.", "x = f(1)\nelse\ny = g(2)\nDone.", "```\nPlain words.", "More.\n```"]
    found = segment(pa.array(texts))
    assert lines_by_row(found.only(~found.technical)) == [["Run:", "Done."], ["Done."], ["Plain words."], ["More."]]


def test_a_row_with_hardly_any_prose_stays_whole():
    table = "| 1 | 2 |\n| 3 | 4 |"
    assert segment(pa.array(["word " * 50 + "\n" + table, "Prices\n" + table])).prose.line_count.tolist() == [1, 3]
