from contextlib import closing

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rosenblatt.training.shards import Shard, join
from rosenblatt.training.spill import Spill


def shards(sizes, weighted):
    for ids in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]):
        x = np.stack([ids, -ids, ids / 2], axis=1).astype(np.float32)
        yield Shard(x, ids.astype(np.int32), x[:, 2].copy() if weighted else None, ids)


@given(
    st.lists(st.integers(0, 60), min_size=1, max_size=8).filter(sum),
    st.integers(20, 3000),
    st.booleans(),
)
def test_each_epoch_gives_every_row_once(sizes, block_bytes, weighted):
    with closing(Spill(shards(sizes, weighted), block_bytes, np.random.default_rng(0))) as spill:
        for _ in range(2):
            read = join(*spill.epoch())
            np.testing.assert_equal(read.take(read.fold.argsort()), join(*shards(sizes, weighted)))


def test_every_block_is_a_bounded_sample_of_the_whole_table():
    with closing(Spill(shards([500] * 40, False), 24_000, np.random.default_rng(0))) as spill:
        blocks = list(spill.epoch())
    assert len(blocks) == 20
    for block in blocks:
        assert np.bincount(block.fold // 2000).tolist() == [100] * 10
