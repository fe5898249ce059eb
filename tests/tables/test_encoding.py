"""The compiled encoding and averaging, against NumPy and SciPy."""

import numpy as np
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from rosenblatt.backends.cpu.encoding import average
from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.encoding import embedding_encoding, encode


@given(rows=st.integers(1, 30), distinct=st.integers(3, 300), knots=st.integers(3, 100))
def test_a_position_interpolates_between_quantiles(rows, distinct, knots):
    rng = np.random.default_rng(distinct)
    seen = np.sort(rng.normal(size=(distinct, 1)), axis=0)
    encoding = embedding_encoding(Schema((Column("x", "number"),)), seen, knots, 4.0)
    edges = np.append(encoding.ramps[0, 0, : encoding.n_ramps[0]], seen[-1])
    new = np.append(rng.normal(0, 2, rows), edges)
    expected = np.interp(new, edges, np.arange(len(edges)))
    np.testing.assert_allclose(encode(encoding, new[:, None])[:, 0], expected, atol=1e-5)


@given(rows=st.integers(1, 9), members=st.integers(1, 5), classes=st.integers(2, 20))
def test_members_are_averaged_and_tempered(rows, members, classes):
    rng = np.random.default_rng(0)
    each = rng.dirichlet(np.ones(classes), (rows, members)).astype(np.float32)
    shares, out = rng.dirichlet(np.ones(members)), np.empty((rows, classes))
    mean = np.average(each, axis=1, weights=shares)
    for sharpness, expected in [(0, mean), (1.7, scipy.special.softmax(1.7 * np.log(mean), 1))]:
        average(np.float64, each, *each.shape, shares, sharpness, out)()
        np.testing.assert_allclose(out, expected, rtol=1e-12)
