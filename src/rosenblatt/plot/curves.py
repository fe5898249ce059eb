"""How the loss fell, pass by pass."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rosenblatt.inspection.wording import measure_name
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
    A perceptron has its criterion and its number of mistakes. A table model has its loss on
    training and on held-out rows.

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
    passes, measure = None, ""
    if (table := getattr(model, "model_", None)) and (kept := table.facts.get("curves")):
        recorded = {"training rows": kept["training"], "held-out rows": kept["held_out"]}
        passes, measure = kept["epochs"], measure_name(table.head.loss_name)
    curves = {label: c for label, c in recorded.items() if c is not None and np.isfinite(c).any()}
    if not curves:
        raise ValueError(
            f"This {type(model).__name__} has no learning curve. A fitted Perceptron has one, "
            "and so has a fitted table ensemble, or MLP unless its solver is lbfgs."
        )
    ax = style.axes(ax, (6.4, 4))
    handles = []
    for index, values in enumerate(curves.values()):
        look: dict[str, Any] = {"color": style.colour(index), "ls": _DASHES[index % len(_DASHES)]}
        marker = style.MARKERS[index] if len(values) <= 40 else ""
        x = np.arange(len(values)) + 1 if passes is None else passes
        handles += ax.plot(x, values, marker=marker, markersize=4, **look)
    if log is None:
        drawn = np.concatenate(list(curves.values()))
        log = 0 < 100 * drawn.min() < drawn.max()
    ax.set(xlabel="pass over the data", ylabel=measure or ", ".join(curves), title="Learning curve")
    ax.set_yscale("log" if log else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.grid(alpha=0.3)
    if len(curves) > 1:
        style.legend(ax, handles, curves)
    return ax
