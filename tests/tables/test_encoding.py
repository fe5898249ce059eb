"""The compiled encoding, against NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rosenblatt.tables.encoding import embedding_encoding, encoder


@given(rows=st.integers(1, 30), distinct=st.integers(3, 300))
def test_a_position_interpolates_between_quantiles(rows, distinct):
    rng = np.random.default_rng(distinct)
    seen = np.sort(rng.normal(size=(distinct, 1)), axis=0)
    encoding = embedding_encoding([0], seen, [])
    edges = np.append(encoding.ramps[0, 0, : encoding.n_ramps[0]], seen[-1])
    new = np.append(rng.normal(0, 2, rows), edges)
    expected = np.interp(new, edges, np.arange(len(edges)))
    np.testing.assert_allclose(encoder(encoding)(new[:, None])[:, 0], expected, atol=1e-5)
