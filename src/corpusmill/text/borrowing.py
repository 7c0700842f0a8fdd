"""A kernel without reference counting, for hot loops that are built from inlined helpers."""

from collections.abc import Callable
from typing import Any

from corpusmill.text.kernel import Kernel


def borrowing_kernel(function: Callable[..., Any]) -> Kernel:
    """It can neither allocate nor return an array: it fills those that it is given.

    Numba counts a reference, atomically, for each array that a helper takes, and cannot prune those
    counts in code with many branches. They made segmenting several times slower.
    """
    return Kernel(function, _nrt=False)
