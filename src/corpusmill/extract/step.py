"""The `extract` step: the main text of each page."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from corpusmill.schema import STRING
from corpusmill.step import Batch, Drop, Step, Verdict, require_extra


class Extract(Step):
    """Turn HTML pages into their main text. Rows that already have text pass through."""

    engine: Literal["resiliparse", "trafilatura"] = "resiliparse"
    min_characters: int = Field(1, ge=1)
    """Drop a page with less text than this."""

    reads: ClassVar[Sequence[str]] = ("html", "charset", "text")
    writes: ClassVar[Mapping[str, pa.DataType]] = {"text": STRING}

    def check(self) -> None:
        require_extra(self.engine, self.engine)

    def __call__(self, batch: Batch) -> Verdict:
        pages = zip(batch["html"].to_pylist(), batch["charset"].to_pylist(), strict=True)
        texts = pa.array([None if html is None else self._extract(html, charset) for html, charset in pages], STRING)
        length = pc.utf8_length(texts).to_numpy(zero_copy_only=False)
        return Verdict(
            {"text": pc.coalesce(texts, batch["text"])},
            [Drop("no_main_text", length < self.min_characters, length, self.min_characters)],
        )

    def _extract(self, html: bytes, charset: str | None) -> str:
        import turbohtml

        page = (
            turbohtml.parse(html, encoding=_known(charset), detect_encoding=True, positions=False)
            .remove("script,style,svg")
            .serialize()
        )
        if self.engine == "trafilatura":
            import trafilatura

            return trafilatura.extract(page, include_comments=False, favor_precision=True) or ""
        from resiliparse.extract.html2text import extract_plain_text

        return extract_plain_text(page, main_content=True, alt_texts=False).strip()


def _known(label: str | None) -> str | None:
    """Browsers ignore a label that they do not know."""
    import turbohtml

    try:
        return label and turbohtml.parse(b"", encoding=label).encoding
    except LookupError:
        return None
