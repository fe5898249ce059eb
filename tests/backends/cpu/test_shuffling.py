import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rosenblatt.backends.cpu.kernels.shuffling import shuffle


@pytest.mark.parametrize("generator", [np.random.MT19937, np.random.PCG64])
@given(count=st.integers(900, 5000), seed=st.integers(0, 1000))
def test_gives_numpys_order_and_leaves_numpys_state(generator, count, seed):
    ours, theirs = (np.random.RandomState(generator(seed)) for _ in range(2))
    order = np.arange(count)
    shuffle(order, ours)
    np.testing.assert_array_equal(order, theirs.permutation(count))
    assert ours.rand() == theirs.rand()
