"""Shares out the machine: how many workers fit in `--memory`, and what each may hold."""

import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path

import psutil

from corpusmill.errors import UsageError

#: What the driver needs, and what a worker needs for its libraries and one shard.
DRIVER_BYTES, WORKER_BYTES = 160 << 20, 480 << 20


@dataclass(frozen=True)
class Resources:
    workers: int
    #: The size of the keys that a worker reduces at once. Sorting and reducing take several times that.
    partition_bytes: int


def share_out(workers: int | None, memory: int | str | None) -> Resources:
    if workers is not None and workers < 1:
        raise UsageError(f"--workers must be at least 1, not {workers}.")
    budget = _machine_memory() // 2 if memory is None else _parse_size(memory)
    fitting = (budget - DRIVER_BYTES) // WORKER_BYTES
    count = max(1, min(workers or _cores(), fitting))
    if fitting < (workers or 1):
        need = (DRIVER_BYTES + WORKER_BYTES * (workers or 1)) >> 20
        message = "Using %d worker(s): %d need about %d MB of memory, and the limit is %d MB."
        logging.getLogger("corpusmill").warning(message, count, workers or 1, need, budget >> 20)
    spare = (budget - DRIVER_BYTES) // count - WORKER_BYTES
    return Resources(count, min(max(spare // 10, 8 << 20), 128 << 20))


def _parse_size(size: int | str) -> int:
    match = re.fullmatch(r"(?i)\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", str(size))
    value = int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower())) if match else 0
    if value < 1 << 20:
        raise UsageError(f"--memory {size} is not a usable size. Give it a unit, as in 800MB or 16GB.")
    return value


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _machine_memory() -> int:
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    total = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total
