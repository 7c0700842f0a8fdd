"""The per-user cache: compiled kernels and lookup tables. Anything in it can be rebuilt."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path


@cache
def cache_folder() -> Path:
    folder = Path(os.environ.get("CORPUSMILL_CACHE") or user_cache_path("corpusmill"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached_array(name: str, build: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """A read-only, memory-mapped array, built once per machine. `name` must cover all that shapes it."""
    path = cache_folder() / f"{name}.npy"
    if not path.exists():
        from filelock import FileLock

        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                unfinished = path.with_suffix(".part.npy")
                np.save(unfinished, build())
                unfinished.replace(path)
    return np.asarray(np.load(path, mmap_mode="r"))
