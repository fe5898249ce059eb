import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from rosenblatt import MLPClassifier, MLPRegressor, Perceptron, TabularRegressor
from rosenblatt.export import writing


@pytest.fixture
def model():
    return Perceptron().fit([[0.0], [1.0]], [0, 1])


@pytest.fixture
def earlier(tmp_path):
    """The path of a file that a failed export must leave as it is, and alone."""
    path = tmp_path / "model.onnx"
    path.write_text("earlier")
    yield path
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("kind", [MLPClassifier, Perceptron, TabularRegressor])
def test_an_unfitted_model(kind, earlier):
    with pytest.raises(NotFittedError):
        kind().to_onnx(earlier)


def test_a_missing_extra_is_named(model, earlier, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, writing.__name__)
    with pytest.raises(ValueError, match=r"pip install 'rosenblatt\[onnx\]'"):
        model.to_onnx(earlier)


def test_a_model_too_large_for_the_format(model, earlier, monkeypatch):
    monkeypatch.setattr(writing, "_MOST_BYTES", 20)
    with pytest.raises(ValueError, match="2 GB at most"):
        model.to_onnx(earlier)


def test_a_full_disk(model, earlier, monkeypatch):
    def fail(path, data):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(OSError, match="No space"):
        model.to_onnx(earlier)


def test_a_network_deeper_than_pythons_stack(exported):
    rows = np.linspace(-1, 1, 5)[:, None]
    model = MLPRegressor(hidden_layer_sizes=(1,)).partial_fit(rows, rows[:, 0])
    model.coefs_, model.intercepts_ = [np.ones((1, 1))] * 500, [np.ones(1)] * 500
    np.testing.assert_allclose(exported(model).run(None, {"X": rows})[0], rows[:, 0] + 500)
