"""The step that decides: other steps score, and `keep` cuts."""

import re
from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa

from corpusmill.sql import Condition
from corpusmill.step import Batch, Drop, Step, Verdict

_THRESHOLD = re.compile(r"\s*([A-Za-z_]\w*)\s*[<>]=?\s*(-?\d+(?:\.\d*)?)\s*")


class Keep(Step):
    """Keep the documents for which an SQL condition is true."""

    where: str
    """SQL over the columns. False or null drops the row."""

    @cached_property
    def _condition(self) -> Condition:
        return Condition(self.where)

    def conditions(self) -> dict[str, str]:
        return super().conditions() | {"where": self.where}

    def columns_read(self) -> Sequence[str]:
        return self._condition.columns

    def __call__(self, batch: Batch) -> Verdict:
        fails = ~self._condition.holds(batch.__getitem__, len(batch))
        value = limit = None
        if threshold := _THRESHOLD.fullmatch(self.where):
            value = batch[threshold[1]].cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            limit = float(threshold[2])
        return Verdict(drop=[Drop("condition_not_met", fails, value, limit)])
