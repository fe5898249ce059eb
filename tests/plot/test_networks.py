import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

from rosenblatt import MLPClassifier, Perceptron, datasets, plot
from rosenblatt.plot import style

X, y = datasets.logic_gate("xor")


@pytest.fixture(scope="module")
def model():
    return MLPClassifier((3, 2), activation="tanh", random_state=0).partial_fit(
        X, y, classes=[0, 1]
    )


def test_the_diagram_shows_every_weight_and_bias(model):
    ax = plot.network(model)
    written = [text.get_text() for text in ax.texts if text.get_text()[-1:].isdigit()]
    numbers = sorted(float(text) for text in written if "." in text)
    parameters = np.concatenate([array.ravel() for array in model.coefs_ + model.intercepts_])
    np.testing.assert_allclose(numbers, np.sort(parameters), atol=0.005)
    layers = [c for c in ax.collections if isinstance(c, LineCollection)]
    for lines, weights in zip(layers, model.coefs_, strict=True):
        assert len(lines.get_segments()) == weights.size
        for ends, colour in zip(lines.get_segments(), lines.get_colors(), strict=True):
            source, target = ((1 - ends[:, 1]) * weights.shape).astype(int)
            sign = style.POSITIVE if weights[source, target] > 0 else style.NEGATIVE
            assert tuple(colour[:3]) == to_rgb(sign)


def test_a_perceptron_diagram_names_its_features():
    frame = pd.DataFrame(X, columns=["$a", "b$"])
    ax = plot.network(Perceptron(feature_map="polynomial").fit(frame, y).sparsify())
    ax.figure.canvas.draw()
    assert {r"\$a", r"\$a^2", r"\$a·b\$"} <= {text.get_text() for text in ax.texts}


def test_a_huge_network_is_refused():
    with pytest.raises(ValueError, match="can show 20,000"):
        plot.network(MLPClassifier((150, 150)).partial_fit(X, y, classes=[0, 1]))


def test_each_map_is_a_units_activation(model):
    panels = plot.hidden_units(model, X, y, units=[2, 0]).child_axes
    for panel, unit in zip(panels, [2, 0], strict=True):
        [image] = panel.images
        _, right, bottom, _ = image.get_extent()
        expected = np.tanh([right, bottom] @ model.coefs_[0] + model.intercepts_[0])[unit]
        assert image.origin == "lower"
        assert image.get_array()[0, -1] == pytest.approx(expected)
    assert len(plot.hidden_units(model, X, layer=-1).child_axes) == 2


def test_units_that_do_not_exist_are_refused(model):
    with pytest.raises(ValueError, match="has 3 units"):
        plot.hidden_units(model, X, units=[3])
    with pytest.raises(ValueError, match="no hidden units"):
        plot.hidden_units(Perceptron().fit(*datasets.logic_gate("or")), X)


@pytest.mark.parametrize(
    ("front", "given", "names"),
    [
        (StandardScaler(), X, ["x1", "x2"]),
        (PolynomialFeatures(), pd.DataFrame(X, columns=["a", "b"]), ["1", "a", "b", "a^2", "a b"]),
        (FunctionTransformer(lambda rows: np.tile(rows, 2)), X, ["x1", "x2", "x3", "x4"]),
        ("passthrough", X, ["x1", "x2"]),
    ],
)
def test_a_pipeline_is_drawn_with_the_columns_that_reach_its_end(front, given, names):
    model = make_pipeline(front, make_pipeline(Perceptron())).fit(given, [0, 0, 0, 1])
    ax = plot.network(model, values=False)
    assert [text.get_text() for text in ax.texts][: len(names)] == names
    [lines] = [c for c in ax.collections if isinstance(c, LineCollection)]
    assert len(lines.get_segments()) == model[-1][-1].coef_.size
