import numpy as np
import pytest

from rosenblatt.backends.cpu.predictor import Predictor
from rosenblatt.backends.cpu.runtime.memory import place
from rosenblatt.model.network import Network


def through(activation, x):
    """One layer with a weight of 1 applies nothing but its activation."""
    network = Network.of([np.ones((1, 1), x.dtype)], [np.zeros(1, x.dtype)], (activation,))
    return Predictor([place(network)])(x[:, None])[:, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "exact"), [("exp", np.exp), ("tanh", np.tanh)])
def test_accurate_to_a_few_units_in_the_last_place(name, exact, dtype):
    size = np.geomspace(1e-20, 80 if dtype == np.float32 else 700, 20_000)
    x = np.concatenate([size, -size, [0]]).astype(dtype)
    expected = exact(x.astype(np.longdouble))
    assert (np.abs(through(name, x) - expected) <= 4 * np.finfo(dtype).eps * np.abs(expected)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extremes_saturate(dtype):
    x = np.array([-1e30, 1e30], dtype)
    assert through("exp", x).tolist() == [0, np.inf]
    assert through("logistic", x).tolist() == [0, 1]
    assert through("tanh", x).tolist() == [-1, 1]
