import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rosenblatt import datasets


@given(st.integers(2, 60), st.integers(0, 10_000))
def test_random_line_labels_both_classes_by_the_line_it_returns(n_samples, seed):
    X, y, (w1, w2, bias) = datasets.random_line(n_samples, random_state=seed)
    assert X.shape == (n_samples, 2) and abs(X).max() <= 1
    assert set(y) == {-1, 1}
    np.testing.assert_array_equal(y, np.sign(w1 * X[:, 0] + w2 * X[:, 1] + bias))
    assert np.hypot(w1, w2) == pytest.approx(1)


@pytest.mark.parametrize("make", [datasets.random_line, datasets.bit_flip, datasets.spirals])
@pytest.mark.parametrize("source", [int, np.random.RandomState, np.random.default_rng])
def test_the_seed_decides_the_data(make, source):
    first, again, other = (make(random_state=source(seed))[0] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("name", "gate"), [("and", np.logical_and), ("or", np.logical_or), ("xor", np.logical_xor)]
)
def test_gates_and_their_negations(name, gate):
    X, y = datasets.logic_gate(name)
    np.testing.assert_array_equal(X, [[0, 0], [0, 1], [1, 0], [1, 1]])
    np.testing.assert_array_equal(y, gate(*X.T))
    negation = {"and": "NAND", "or": "NOR", "xor": "XNOR"}[name]
    np.testing.assert_array_equal(datasets.logic_gate(negation)[1], 1 - y)


def test_bit_flip_inverts_every_bit():
    X, Y = datasets.bit_flip(random_state=0)
    assert X.shape == (300, 10) and set(X.ravel()) == {0, 1}
    np.testing.assert_array_equal(Y, X == 0)


def test_parity_counts_ones():
    X, y = datasets.parity(8)
    np.testing.assert_array_equal(X, [[int(bit) for bit in f"{n:08b}"] for n in range(256)])
    np.testing.assert_array_equal(y, [n.bit_count() % 2 for n in range(256)])


def test_spirals_share_points_evenly_between_arms():
    X, y = datasets.spirals(300, 3, turns=1, noise=0, random_state=0)
    assert np.bincount(y).tolist() == [100, 100, 100]
    offset = np.arctan2(X[:, 1], X[:, 0]) / (2 * np.pi) - np.hypot(*X.T)
    np.testing.assert_array_equal(np.rint(3 * offset) % 3, y)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: datasets.random_line(1), "n_samples"),
        (lambda: datasets.random_line(2.5), "whole number"),
        (lambda: datasets.parity(64), "limit is 20"),
        (lambda: datasets.logic_gate("maybe"), "and, or, nand"),
        (lambda: datasets.spirals(noise=-1), "noise"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_noise_moves_points_and_keeps_their_labels():
    clean, y, line = datasets.random_line(2000, random_state=0)
    X, same, _ = datasets.random_line(2000, noise=0.2, random_state=0)
    assert (y == same).all() and (line.side(X) != y).any()
    assert np.std(X - clean) == pytest.approx(0.2, rel=0.05)


def test_a_noisy_gate_is_four_equal_clouds():
    X, y = datasets.noisy_gate("xor", 2000, noise=0.05, random_state=0)
    assert (X.round().sum(axis=1) % 2 == y).all() and y.sum() == 1000
    assert np.std(X - X.round()) == pytest.approx(0.05, rel=0.05)


def test_the_wave():
    X, y = datasets.wave(2000, noise=0.2, random_state=0)
    assert np.std(y - np.sin(2 * X[:, 0])) == pytest.approx(0.2, rel=0.05)
    with pytest.raises(ValueError, match="noise must be"):
        datasets.wave(noise=-1)
