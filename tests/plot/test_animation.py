import pytest
from matplotlib import pyplot
from PIL import Image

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
