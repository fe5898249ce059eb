"""How the loss fell, pass by pass."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rosenblatt.plot import style

_CURVES = {
    "loss_curve_": "training loss",
    "validation_loss_curve_": "validation loss",
    "criterion_curve_": "perceptron criterion",
    "mistakes_curve_": "mistakes",
    "validation_scores_": "validation score",
}
_DASHES = ("-", "--", ":", "-.")


def learning_curve(model: Any, *, log: bool | None = None, ax: Axes | None = None) -> Axes:
    """Draw every curve that a model recorded in training.

    A network has its training loss, and its validation loss and score if rows were held out.
    A perceptron has its criterion and its number of mistakes.

    Parameters
    ----------
    model : fitted estimator, or a pipeline that ends in one
    log : bool, optional
        Use a logarithmic scale. By default, where positive values span a factor of 100.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    model = model[-1] if hasattr(model, "steps") else model
    recorded = {label: getattr(model, name, None) for name, label in _CURVES.items()}
    curves = {label: c for label, c in recorded.items() if c is not None and len(c)}
    if not curves:
        raise ValueError(
            f"This {type(model).__name__} has no learning curve. A fitted Perceptron has one, "
            "and so has a fitted MLP unless its solver is lbfgs."
        )
    ax = style.axes(ax, (6.4, 4))
    handles = []
    for index, values in enumerate(curves.values()):
        look: dict[str, Any] = {"color": style.colour(index), "ls": _DASHES[index % len(_DASHES)]}
        marker = style.MARKERS[index] if len(values) <= 40 else ""
        handles += ax.plot(np.arange(len(values)) + 1, values, marker=marker, markersize=4, **look)
    if log is None:
        drawn = np.concatenate(list(curves.values()))
        log = 0 < 100 * drawn.min() < drawn.max()
    ax.set(xlabel="pass over the data", ylabel=", ".join(curves), title="Learning curve")
    ax.set_yscale("log" if log else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.grid(alpha=0.3)
    if len(curves) > 1:
        style.legend(ax, handles, curves)
    return ax
