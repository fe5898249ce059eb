import re

import numpy as np
import pytest
from PIL import Image

from rosenblatt import datasets, demos, plot


@pytest.fixture
def no_animation(monkeypatch):
    monkeypatch.setattr(plot, "animate", lambda *args, **options: None)


def assert_pictures(paths, folder):
    assert sorted(paths) == sorted(folder.iterdir())
    for path in paths:
        with Image.open(path) as picture:
            assert picture.convert("L").getextrema()[0] < 50


def test_the_perceptron_finds_the_line(tmp_path, capsys):
    assert_pictures(demos.perceptron(tmp_path / "new"), tmp_path / "new")
    printed = capsys.readouterr().out
    rows = re.findall(r"^ +(\d+) +([\d.]+) +(\d+)$", printed, flags=re.MULTILINE)
    assert float(rows[0][1]) > 0 and rows[-1][1:] == ("0.0000", "0")
    assert f"All 30 points are on the right side after {len(rows)} iterations" in printed


def test_it_says_when_100_iterations_were_not_enough(tmp_path, capsys, no_animation):
    demos.perceptron(tmp_path, points=5000)
    assert "100 iterations were not enough" in capsys.readouterr().out


def numpy_bit_flip(epochs):
    """The mean loss per output in each epoch, with the demo's settings and starting weights."""
    X, Y = datasets.bit_flip(random_state=0)
    parameters = [*np.random.RandomState(0).normal(0, 0.1, (2, 10, 10)), *np.zeros((2, 10))]
    velocities = [np.zeros_like(array) for array in parameters]
    w1, w2, b1, b2 = parameters
    losses = np.zeros(epochs)
    for epoch, row in np.ndindex(epochs, len(X)):
        hidden = np.tanh(X[row] @ w1 + b1)
        out = 1 / (1 + np.exp(-(hidden @ w2 + b2)))
        losses[epoch] -= np.log(np.where(Y[row], out, 1 - out)).mean() / len(X)
        error = out - Y[row]
        back = w2 @ error * (1 - hidden**2)
        gradients = np.outer(X[row], back), np.outer(hidden, error), back, error
        for array, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            velocity[:] = 0.9 * velocity - 0.01 * gradient
            array += velocity
    return losses


def test_bit_flip_does_as_well_as_plain_numpy(tmp_path, capsys):
    assert_pictures(demos.bit_flip(tmp_path), tmp_path)
    printed = capsys.readouterr().out
    losses = [float(loss) for loss in re.findall(r"^ +\d+ +([\d.]+)", printed, flags=re.MULTILINE)]
    np.testing.assert_allclose(losses[:20], numpy_bit_flip(20), atol=1e-6)
    assert len(losses) == 100 and losses[-1] <= 0.0013
    assert re.search("1,02[34] of the 1,024", printed)
    assert "linearly separable" in printed


def test_xor_needs_more_than_a_line(tmp_path, capsys):
    assert_pictures(demos.xor(tmp_path), tmp_path)
    printed = capsys.readouterr().out
    assert re.findall(r"right: (\w+)", printed) == ["fails", "succeeds", "succeeds"]
    assert "256 of 256" in printed
