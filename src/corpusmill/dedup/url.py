from collections.abc import Sequence
from typing import ClassVar

import pyarrow as pa

from corpusmill.dedup.earliest import EqualValues
from corpusmill.step import Batch
from corpusmill.text.urls import canonical_urls


class UrlDedup(EqualValues):
    """Drop documents whose URL is another spelling of an earlier one's."""

    reads: ClassVar[Sequence[str]] = ("url",)
    reason: ClassVar[str] = "duplicate_url"

    def values(self, batch: Batch) -> pa.Array:
        return canonical_urls(batch["url"])
