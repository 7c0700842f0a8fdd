from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from corpusmill.dedup.earliest import EqualValues
from corpusmill.step import Batch


class ExactDedup(EqualValues):
    """Drop documents whose text equals an earlier one's, apart from white space at its ends."""

    reason: ClassVar[str] = "duplicate_text"

    def values(self, batch: Batch) -> pa.Array:
        return pc.utf8_trim_whitespace(batch["text"])
