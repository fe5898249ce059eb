"""A classifier's boundary moving as it learns."""

import copy
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

from rosenblatt.inspection.pipelines import split_pipeline
from rosenblatt.plot.decisions import TrueLine, draw_boundary, draw_data, score_surface
from rosenblatt.plot.plane import Columns, Plane

_FRAMES_A_SECOND = 6


class TrainingAnimation(FuncAnimation):
    """A Matplotlib animation that plays inline when it is the value of a notebook cell."""

    ax: Axes

    def _repr_html_(self) -> str:
        return self.to_jshtml()


def animate(
    model: Any,
    X: Any,
    y: ArrayLike,
    path: str | PathLike[str] | None = None,
    *,
    frames: int = 30,
    columns: Columns = None,
    true_line: TrueLine = None,
    ax: Axes | None = None,
) -> TrainingAnimation:
    """Animate a classifier's decision regions over the passes of its training.

    Parameters
    ----------
    model : Perceptron, a classifier with ``partial_fit``, or a pipeline that ends in one
        A perceptron fitted with ``keep_history=True`` is replayed. Otherwise a copy is trained
        from the start (a network for ``max_iter`` passes), and ``model`` is left as it is.
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    path : path ending in ".gif", optional
        Where to save the animation.
    frames : int, default=30
        The most passes to show. More are taken from the start, where the boundary moves most.
    columns, true_line
        As in :func:`decision_boundary`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    animation : matplotlib.animation.FuncAnimation
        Plays inline in a notebook. Its axes are ``animation.ax``.
    """
    _, last = split_pipeline(model)
    if not (is_classifier(last) and hasattr(last, "partial_fit")):
        raise ValueError(f"This {type(last).__name__} is not a classifier that learns in passes.")
    if path is not None and Path(path).suffix.lower() != ".gif":
        raise ValueError(f"An animation is saved as a GIF, so {str(path)!r} must end in .gif.")
    if frames < 2:
        raise ValueError(f"An animation needs two frames or more; got frames={frames}.")
    plane = Plane(X, columns)
    stills = [
        (f"Pass {number}: {stage.score(X, y):.0%} right{plane.caveat}", score_surface(stage, plane))
        for number, stage in _stages(model, X, y, frames)
    ]
    # Not pyplot's figure, which a notebook would show a second time as a still picture.
    axes = Figure(figsize=(5.6, 4.2), dpi=80, layout="constrained").subplots() if ax is None else ax
    draw_data(axes, plane, y, np.unique(y), true_line, boundary=True)
    drawn: list[Artist] = []

    def show(index: int) -> list[Artist]:
        while drawn:
            drawn.pop().remove()
        title, surface = stills[index]
        axes.set_title(title)
        drawn.extend(draw_boundary(axes, surface, regions=True))
        return drawn

    # Rest on the result for a second before starting again.
    order = [*range(len(stills)), *[len(stills) - 1] * _FRAMES_A_SECOND]
    figure: Any = axes.figure.figure
    show(0)
    if ax is None:
        # Laying out once is quicker, and keeps the axes from trembling between frames.
        figure.draw_without_rendering()
        figure.set_layout_engine(None)
    animation = TrainingAnimation(figure, show, order, interval=1000 / _FRAMES_A_SECOND)
    animation.ax = axes
    if path is not None:
        animation.save(Path(path), writer=PillowWriter(fps=_FRAMES_A_SECOND))
    return animation


def _stages(model: Any, X: Any, y: ArrayLike, frames: int) -> Iterator[tuple[int, Any]]:
    """Yield the number of each pass to show, and the model as it then stood."""
    front, last = split_pipeline(model)
    if front is None:
        yield from _passes(last, X, y, frames)
        return
    # Weights that are replayed belong with the transformers that they were learnt behind.
    if not _has_history(last):
        front = clone(front).fit(X, y)
    for number, stage in _passes(last, front.transform(X), y, frames):
        yield number, make_pipeline(front, stage)


def _has_history(model: Any) -> bool:
    return getattr(model, "coef_history_", None) is not None


def _passes(model: Any, X: Any, y: ArrayLike, frames: int) -> Iterator[tuple[int, Any]]:
    if hasattr(model, "keep_history"):
        if not _has_history(model):
            model = clone(model).set_params(keep_history=True).fit(X, y)
        stage = copy.copy(model)
        for number in _spread(len(model.coef_history_), frames):
            stage.coef_ = model.coef_history_[number - 1]
            stage.intercept_ = model.intercept_history_[number - 1]
            yield number, stage
        return
    stage, classes = clone(model), np.unique(y)
    if getattr(stage, "early_stopping", False):
        stage.set_params(early_stopping=False)
    shown = _spread(getattr(model, "max_iter", frames), frames)
    for number in range(1, shown[-1] + 1):
        stage.partial_fit(X, y, classes=classes)
        if number in shown:
            yield number, stage


def _spread(passes: int, frames: int) -> list[int]:
    """Choose up to ``frames`` passes, the first and the last among them, at growing gaps."""
    count = min(passes, frames)
    skipped = np.rint(np.linspace(0, 1, count) ** 2 * (passes - count)).astype(int)
    return (np.arange(1, count + 1) + skipped).tolist()
