"""Hashing inside kernels."""

import numpy as np

from corpusmill.text.kernel import inline_kernel

#: An odd multiplier with well-spread bits, for rolling hashes: `h = (h + item) * MULTIPLIER`.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@inline_kernel
def scramble(value: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: each input bit flips about half of the output bits."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))
