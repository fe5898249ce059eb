import pytest
from matplotlib import pyplot
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rosenblatt import MLPClassifier, Perceptron, datasets, plot

X, y, line = datasets.random_line(random_state=1)


def test_a_gif_ends_on_the_last_pass(tmp_path):
    model = Perceptron(rule="batch").fit(X, y)
    before = model.coef_.copy()
    animation = plot.animate(model, X, y, tmp_path / "a.gif", frames=3, true_line=line)
    assert animation.ax.get_title() == f"Pass {model.n_iter_}: 100% right"
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 3
    assert (model.coef_ == before).all() and not model.keep_history


def test_a_network_plays_inline_on_the_axes_given():
    ax = pyplot.figure(figsize=(2, 2)).subplots()
    model = MLPClassifier((4,), max_iter=7, random_state=0)
    animation = plot.animate(model, X, y, frames=2, ax=ax)
    assert "data:image/png;base64" in animation._repr_html_()
    assert animation.ax is ax and ax.get_title().startswith("Pass 7:")
    assert not hasattr(model, "coefs_")


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"end in \.gif"):
        plot.animate(Perceptron(), X, y, tmp_path / "a.mp4")


@pytest.mark.parametrize("fitted", [False, True])
def test_a_pipeline_learns_behind_its_scaler(fitted):
    far = X * (1000, 0.001) + 5000
    model = make_pipeline(StandardScaler(), Perceptron(keep_history=fitted))
    passes = clone(model).fit(far, y)[-1].n_iter_
    animation = plot.animate(model.fit(far, y) if fitted else model, far, y, frames=2)
    animation._repr_html_()
    assert animation.ax.get_title() == f"Pass {passes}: 100% right"
    assert animation.ax.get_xlim()[0] > 3000
    assert hasattr(model[0], "mean_") == hasattr(model[1], "coef_") == fitted


def test_a_pipeline_may_end_in_a_network():
    network = MLPClassifier((4,), learning_rate_init=0.1, max_iter=60, random_state=0)
    animation = plot.animate(make_pipeline(StandardScaler(), network), X + 1e6, y, frames=2)
    animation._repr_html_()
    assert animation.ax.get_title() == "Pass 60: 100% right"
