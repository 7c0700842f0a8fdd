"""C4's rules (Raffel et al. 2020): remove the lines that are not sentences, then judge the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from corpusmill.filters.prose_rules import Count, ProseRules, any_of, equals, sparing_code
from corpusmill.schema import STRING
from corpusmill.step import Batch, Drop, Verdict
from corpusmill.text.kernel import inline_kernel, kernel
from corpusmill.text.segment import UNSPACED, WORD_WEIGHTS, Lines, Mask, Measures, Segments, segment
from corpusmill.text.tokens import CHINESE_STOP, END_MARK, THAI, Tokens, kind_of, length_of
from corpusmill.text.utf8 import Bytes

if TYPE_CHECKING:
    import polars as pl

_CITATION = r"\[(?:\d*|edit|citation needed|编辑|編輯|来源请求|來源請求)\]"
_END_MARK = r"""(?:[?!"']|(?:^|[^.])\.\.?|[。！？][”’」』）]*|\p{Han}[”」』])$"""
_POLICY_PHRASES = (
    *("terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies"),
    *("使用条款", "隐私政策", "隐私权政策", "使用條款", "隱私政策", "隱私權政策", "私隱政策"),
    *("cookie政策", "cookie 政策", "使用cookie", "使用 cookie"),
)
_UNSPACED_BITS = sum(1 << kind for kind in UNSPACED)


class C4(ProseRules):
    """Remove lines that are not sentences, and drop documents with too few sentences left."""

    writes: ClassVar[dict[str, pa.DataType]] = {"text": STRING}

    spare_technical: bool = False
    """Keep lines of code, table rows and formulas as they are. A curly bracket in one drops nothing."""
    max_word_length: Count = 1000
    """Remove lines that have a word of more characters. Unspaced Chinese is not one long word."""
    remove_citations: bool = True
    """Erase `[1]`, `[edit]` and `[citation needed]`, and their Chinese forms."""
    require_end_mark: bool = True
    """Remove lines that do not end in an end mark or a quotation mark. FineWeb turns this off."""
    min_words_per_line: Count = 3
    """Remove lines of fewer words. In Chinese, 1.7 characters count as one."""
    remove_javascript_lines: bool = True
    """Remove lines that mention JavaScript."""
    remove_policy_lines: bool = True
    """Remove lines that have one of `policy_phrases`."""
    policy_phrases: tuple[Annotated[str, Field(min_length=1)], ...] = _POLICY_PHRASES
    """Phrases of legal notices, in any letter case."""
    drop_lorem_ipsum: bool = True
    """Drop documents that have "lorem ipsum" in a sentence."""
    drop_curly_bracket: bool = True
    """Drop documents that have `{` in a sentence."""
    min_sentences: Count = 5
    """Fewest sentences in the lines that are left."""
    zh_min_sentences: Count = 2
    """`min_sentences` for Chinese, which joins with commas what English parts with full stops."""

    def __call__(self, batch: Batch) -> Verdict:
        whole = batch.derive(segment)
        whole = whole.only(_lines_of_rows(whole))
        words, longest_word, sentences = _measure_lines(whole.data, whole.tokens, whole.lines)
        spared = whole.technical if self.spare_technical else np.zeros(len(whole.lines), np.bool_)
        long_enough = (words >= (self.min_words_per_line or 0)) & ~spared
        if self.max_word_length is not None:
            long_enough &= longest_word <= self.max_word_length

        text = whole.only(long_enough | spared)
        sentences, spared = sentences[long_enough | spared], spared[long_enough | spared]
        lines = self._read_lines(text, spared)
        kept = ~spared
        if self.require_end_mark:
            kept &= lines.str.contains(_END_MARK).to_numpy() | text.has(THAI)
        lorem_ipsum, javascript, curly_bracket, policy = self._find_phrases(lines)
        lorem_ipsum &= kept
        kept &= ~javascript
        curly_bracket &= kept
        kept &= ~policy

        drops = [
            Drop("lorem_ipsum", text.total(lorem_ipsum) > 0),
            Drop("curly_bracket", text.total(curly_bracket) > 0),
            self.rule("too_few_sentences", text.total(np.where(kept, sentences, 0)), "min_sentences", whole),
        ]
        cleaned = _join(lines.filter(kept | spared), text.total(kept | spared))
        is_code = equals(batch["kind"], "code")
        cleaned = pc.if_else(is_code, batch["text"], cleaned) if is_code.any() else cleaned
        return Verdict({"text": cleaned}, sparing_code(drops, batch))

    def _read_lines(self, text: Segments, spared: Mask) -> pl.Series:
        """The lines without citations. The spared ones keep their indentation and their `a[0]`."""
        import polars as pl

        starts = _with_indentation(text.data, text.lines, spared) if spared.any() else text.lines["start"]
        lines = pl.Series(text.strings(starts, text.lines["end"]))
        if self.remove_citations:
            cited = np.flatnonzero(lines.str.contains(_CITATION).to_numpy() & ~spared)
            if len(cited):
                lines.scatter(cited, lines.gather(cited).str.replace_all(_CITATION, ""))
        return lines

    def _find_phrases(self, lines: pl.Series) -> Mask:
        """Which lines have lorem ipsum, JavaScript, a curly bracket, a policy: each only if its rule is on."""
        groups = [
            ["lorem ipsum"] * self.drop_lorem_ipsum,
            ["javascript"] * self.remove_javascript_lines,
            ["{"] * self.drop_curly_bracket,
            list(self.policy_phrases) * self.remove_policy_lines,
        ]
        found = np.zeros((len(groups), len(lines)), np.bool_)
        # One pass finds the few lines that have any of them.
        suspects = np.flatnonzero(lines.str.contains(any_of(p for group in groups for p in group)).to_numpy())
        for number, group in enumerate(groups):
            if group and len(suspects):
                found[number, suspects] = lines.gather(suspects).str.contains(any_of(group)).to_numpy()
        return found


def _lines_of_rows(text: Segments) -> Mask:
    edges = np.zeros(len(text.lines) + 1, np.int8)
    filled = text.spans[text.line_count > 0]
    edges[filled[:, 0]] += 1
    edges[filled[:, 1]] -= 1
    return np.cumsum(edges[:-1], dtype=np.int8) > 0


def _join(lines: pl.Series, counts: np.typing.NDArray[np.int64]) -> pa.Array:
    rows = pa.ListArray.from_arrays(np.append(0, np.cumsum(counts)), lines.to_arrow().cast(STRING))
    return pc.binary_join(rows, "\n")


@kernel
def _measure_lines(data: Bytes, tokens: Tokens, lines: Lines) -> Measures:
    """For each line: its words, the length of its longest, and its sentences."""
    found = np.zeros((3, len(lines)), np.int32)
    for number in range(len(lines)):
        line = lines[number]
        words, longest, sentences, ended = 0.0, 0, 1, False
        for at in range(line["first_token"], line["end_token"]):
            token = tokens[np.uint64(at)]
            kind = kind_of(token)
            words += WORD_WEIGHTS[np.uint64(kind)]
            longest = max(longest, length_of(token))
            is_word = kind <= THAI
            sentences += ended & is_word
            ended = (ended & (not is_word)) | (kind == END_MARK) | (kind == CHINESE_STOP)
        if line["kinds"] >> THAI & 1:  # Thai ends a sentence with a space.
            sentences = max(sentences, _count_chunks(data, line["start"], line["end"]))
        found[0, number] = words if line["kinds"] & _UNSPACED_BITS else _count_chunks(data, line["start"], line["end"])
        found[1, number], found[2, number] = longest, sentences
    return found


@inline_kernel
def _count_chunks(data: Bytes, start: int, end: int) -> int:
    """The pieces that ASCII white space cuts a line into, which is what C4 calls words."""
    chunks = 1
    for at in range(np.uint64(start + 1), np.uint64(end)):
        chunks += (data[at] > 0x20) & (data[at - np.uint64(1)] <= 0x20)
    return chunks


@kernel
def _with_indentation(data: Bytes, lines: Lines, where: Mask) -> np.typing.NDArray[np.int64]:
    starts = np.empty(len(lines), np.int64)
    for number in range(len(lines)):
        start = lines[number]["start"]
        earliest = start - lines[number]["gap"] if where[number] else start
        while start > earliest and data[start - 1] in (0x20, 0x09):
            start -= 1
        starts[number] = start
    return starts
