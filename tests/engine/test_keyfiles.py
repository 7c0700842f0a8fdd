import numpy as np
import pyarrow as pa
import pytest

from corpusmill import UsageError
from corpusmill.engine.keyfiles import key_files, partitions, read_range, write_keys
from corpusmill.engine.resources import share_out
from corpusmill.engine.work import Work


@pytest.mark.parametrize("top", [1, 50, 1 << 20, 1 << 64])
def test_partitions_give_back_every_row_once_in_order(tmp_path, top):
    rng, work = np.random.default_rng(top), Work(tmp_path)
    files, expected = [], []
    for shard, count in enumerate([30_000, 0, 1, 9_000, 20_000]):
        keys = rng.integers(0, top, count, np.uint64)
        table = pa.table({"key": keys, "position": rng.permutation(count).astype(np.uint64)})
        files += key_files(write_keys(work, str(shard), [table[:5000], table[5000:]], 50_000), shard << 32)
        expected += [(row["key"], row["position"] + (shard << 32)) for row in table.to_pylist()]
    tables = [table for span in partitions(files, 100_000) if (table := read_range(work, files, *span))]
    assert [tuple(row.values()) for table in tables for row in table.to_pylist()] == sorted(expected)
    assert sum(len(set(table["key"].to_pylist())) for table in tables) == len({key for key, _ in expected})
    assert top < 100 or max(table.nbytes for table in tables) < 150_000


def test_memory_limits_the_workers():
    assert share_out(64, "2GB").workers == 3
    assert share_out(2, "300mb").workers == 1
    assert share_out(2, "1.5 GiB").partition_bytes < share_out(2, "16G").partition_bytes
    with pytest.raises(UsageError, match="unit"):
        share_out(2, "16")
