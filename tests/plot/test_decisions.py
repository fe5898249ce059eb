import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rosenblatt import MLPClassifier, Perceptron, datasets, plot


def boundary_points(ax):
    lines = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    return np.concatenate([path.vertices for line in lines for path in line.get_paths()])


def test_scatter_draws_each_class_on_the_axes_given():
    X, y, _ = datasets.random_line(random_state=0)
    ax = pyplot.subplot()
    assert plot.scatter(X, y, ax=ax) is ax
    for drawn, label in zip(ax.collections, (-1, 1), strict=True):
        np.testing.assert_array_equal(drawn.get_offsets(), X[y == label])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x1", "x2")


@pytest.mark.parametrize("line", [(1, 0, -0.25), (0, 2, 1), (3, -4, 0.5)])
def test_the_true_line_is_drawn_at_any_angle(line):
    X, y, _ = datasets.random_line(random_state=0)
    [drawn] = plot.scatter(X, y, true_line=line).lines
    ends = np.array([drawn.get_xy1(), drawn.get_xy2()])
    np.testing.assert_allclose(ends @ line[:2] + line[2], 0, atol=1e-12)
    assert (ends[0] != ends[1]).any()


def test_the_boundary_is_where_the_score_is_zero():
    X, y, _ = datasets.random_line(random_state=0)
    model = Perceptron().fit(X, y)
    points = boundary_points(plot.decision_boundary(model, X, y))
    assert len(points) > 50
    np.testing.assert_allclose(model.decision_function(points), 0, atol=1e-9)


def test_regions_have_the_colour_of_the_predicted_class():
    X, y = datasets.spirals(90, 3, turns=0.3, random_state=0)
    model = MLPClassifier((16,), solver="lbfgs", random_state=0, tol=1e-2).fit(X, y)
    ax = plot.decision_regions(model, X, y)
    regions = [c for c in ax.collections if isinstance(c, ContourSet) and c.filled]
    sure = X[model.predict_proba(X).max(axis=1) > 0.9]
    for label, (region, dots) in enumerate(zip(regions, ax.collections[:3], strict=True)):
        inside = region.get_paths()[0].contains_points(sure)
        np.testing.assert_array_equal(inside, model.predict(sure) == label)
        np.testing.assert_allclose(region.get_facecolor()[0, :3], dots.get_facecolor()[0, :3])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_other_columns_are_held_at_their_medians(container):
    X, y = load_iris(return_X_y=True)
    X, y = X[51:], y[51:]
    model = make_pipeline(StandardScaler(with_mean=False), Perceptron(pocket=True))
    model.fit(container(X), y)
    points = boundary_points(plot.decision_boundary(model, container(X), columns=(-1, 2)))
    rows = np.tile(np.median(X, axis=0), (len(points), 1))
    rows[:, [3, 2]] = points
    np.testing.assert_allclose(model.decision_function(container(rows)), 0, atol=1e-8)


class ThresholdByTown(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return np.asarray(X["a"]) - np.where(np.asarray(X["town"]) == "Ely", 2, 3)

    def predict(self, X):
        return self.decision_function(X) > 0


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_raw_tables_hold_text_at_its_commonest_value(table):
    X = table({"town": ["Bath", "Ely", None, "Ely"], "a": [1, 2, 3, 4], "b": [0.0, None, 1.0, 2.0]})
    y = [False, False, True, True]
    ax = plot.decision_boundary(ThresholdByTown().fit(X, y), X, y, columns=("a", "b"))
    np.testing.assert_allclose(boundary_points(ax)[:, 0], 2)
    with pytest.raises(ValueError, match="'town' cannot be an axis"):
        plot.scatter(X, y, columns=("a", "town"))


def test_a_model_that_predicts_one_class_has_one_region_and_no_boundary():
    X, y = datasets.logic_gate("and")
    model = Perceptron().fit(X, y)
    model.coef_[:], model.intercept_[:] = 0, 0
    ax = plot.decision_regions(model, X, y)
    assert [c.filled for c in ax.collections if isinstance(c, ContourSet)] == [True]


def test_names_and_labels_stay_text():
    X = pd.DataFrame({r"$\nonsense$": [0.0, 1], "from $5 to $9": [1.0, 0]})
    ax = plot.scatter(X, ["_hidden", "$a^$"])
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$a^\$", "_hidden"]
    assert ax.get_ylabel() == r"from \$5 to \$9"


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda X, y: plot.scatter(X, y), "4 columns. Choose two"),
        (lambda X, y: plot.scatter(X, y, columns=(0, "width")), "no column 'width'"),
        (lambda X, y: plot.scatter(X, y, columns=(0, -4)), "same column twice"),
        (lambda X, y: plot.scatter(X[:, :2], y[:9]), "150 rows, but y has 9"),
        (lambda X, y: plot.scatter(X[:, :2], np.arange(150)), "150 classes"),
        (lambda X, y: plot.scatter(X[:, :2], y, true_line=(0, 0, 1)), "true_line"),
        (lambda X, y: plot.decision_boundary(Perceptron(), X), "not fitted"),
        (
            lambda X, y: plot.decision_boundary(LinearRegression().fit(X, y), X, columns=(0, 1)),
            "not a classifier",
        ),
    ],
)
def test_mistakes_are_named(draw, cause):
    with pytest.raises(ValueError, match=cause):
        draw(*load_iris(return_X_y=True))
