"""Which rows the rules for prose apply to."""

import numpy as np
from numpy.typing import NDArray

from corpusmill.step import Batch


def is_prose(batch: Batch) -> NDArray[np.bool_]:
    return batch["kind"].to_numpy(zero_copy_only=False) != "code"
