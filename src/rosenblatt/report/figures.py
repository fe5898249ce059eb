"""The report's plots, each as SVG. Draw them within `drawing`."""

import calendar
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rosenblatt.inspection.evidence import Dependence, Evidence
from rosenblatt.inspection.wording import cell_number
from rosenblatt.maths.heads import Probabilities
from rosenblatt.model.description import shortened
from rosenblatt.model.schema import REST
from rosenblatt.plot import style

_LOOK = {
    "svg.fonttype": "none",  # the browser draws the text, in whatever script
    "svg.hashsalt": "rosenblatt",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.limits": (-4, 7),
    "grid.alpha": 0.3,
    "legend.frameon": False,
}
_GUIDE: dict[str, Any] = {"color": "#555555", "linestyle": "--", "linewidth": 1}
_DOTS: dict[str, Any] = {"s": 9, "alpha": 0.45, "linewidths": 0, "rasterized": True}
_MOST_DOTS = 4000
_MOST_CURVES = 5
_FAR = 0.005  # of the dots, at either end
_WIDEST_GAP = 1 / 3  # of an axis


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.style.context(["default", _LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _axes(x: str, y: str) -> Axes:
    ax = Figure(figsize=(4.2, 3.1), layout="constrained").subplots()
    ax.set(xlabel=style.literal(x), ylabel=style.literal(y))
    ax.xaxis.set_major_locator(MaxNLocator(5))
    return ax


def _svg(ax: Axes) -> bytes:
    figure: Any = ax.figure
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def learning_curves(curves: Mapping[str, Sequence[float]], measure: str) -> bytes:
    ax = _axes("passes over the data", measure)
    for index, name in enumerate(("training", "held_out")):
        if np.isfinite(values := curves[name]).any():
            marker = style.MARKERS[index] * (len(values) <= 40)
            look: dict[str, Any] = {
                "color": style.colour(index),
                "marker": marker,
                "markersize": 3.5,
            }
            ax.plot(curves["epochs"], values, label=f"{name.replace('_', '-')} rows", **look)
    ax.legend()
    return _svg(ax)


def calibration(bins: Mapping[str, Sequence[float]], head: Any) -> bytes:
    """With two classes, of the positive one's probability; with more, of the likeliest one's."""
    if len(head.classes) == 2:
        label = shortened(head.classes[head.positive])
        ax = _axes(f"predicted probability of {label}", f"share that are {label}")
    else:
        ax = _axes("probability of the predicted class", "share predicted correctly")
    mean, share, rows = (np.array(bins[key]) for key in ("predicted", "observed", "rows"))
    # Wilson's 95% interval.
    z = 1.96
    middle = (share + z**2 / (2 * rows)) / (1 + z**2 / rows)
    reach = z * np.sqrt(np.abs(share * (1 - share)) / rows + (z / (2 * rows)) ** 2)
    reach /= 1 + z**2 / rows
    ends = [min(mean.min(), (middle - reach).min()), max(mean.max(), (middle + reach).max())]
    ax.plot(ends, ends, **_GUIDE)
    ax.vlines(mean, middle - reach, middle + reach, color=style.colour(0), alpha=0.4)
    ax.plot(mean, share, "o", color=style.colour(0), markersize=4)
    return _svg(ax)


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """A few far points are drawn at the edge, so that they leave room for the rest."""
    shown = []
    for values in (x, y):
        low, high = np.quantile(values, [_FAR, 1 - _FAR])
        margin = (high - low) / 2 or np.inf
        shown.append(values.clip(low - margin, high + margin))
    far = (shown[0] != x) | (shown[1] != y)
    ax.scatter(x[~far], y[~far], color=style.colour(0), **_DOTS)
    if far.any():
        look: dict[str, Any] = {"s": 16, "marker": "x", "linewidths": 1, "color": style.colour(5)}
        ax.scatter(shown[0][far], shown[1][far], label="further out", **look)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, fontsize=8)


def predicted_and_true(evidence: Evidence, target: str) -> bytes:
    ax = _axes("predicted", f"true {shortened(target)}")
    predicted, y = evidence.outputs[:_MOST_DOTS, 0], evidence.y[:_MOST_DOTS, 0]
    _scatter(ax, predicted, y)
    ax.axline((middle := float(np.median(predicted)), middle), slope=1, **_GUIDE)
    return _svg(ax)


def residuals(evidence: Evidence) -> bytes:
    ax = _axes("predicted", "true minus predicted")
    predicted, y = evidence.outputs[:_MOST_DOTS, 0], evidence.y[:_MOST_DOTS, 0]
    _scatter(ax, predicted, y - predicted)
    ax.axhline(0, **_GUIDE)
    return _svg(ax)


def _level_names(found: Dependence) -> Sequence[str]:
    """Empty for a feature that lies along an axis."""
    column, part = found.column, found.feature.part
    if column.kind == "boolean":
        return ["yes" if value else "no" for value in found.values]
    if part in ("weekday", "month"):
        names = calendar.day_name if part == "weekday" else calendar.month_name
        return [names[value] for value in column.calendar[part]]
    return (
        ()
        if part not in ("", REST) or not found.feature.levels
        else column.levels[: len(found.values)]
    )


def dependences(found: Sequence[Dependence], head: Any, target: str) -> list[bytes]:
    """All on one scale, so that a slight effect looks slight."""
    every = np.concatenate([one.outputs[:, _moved(one, head)].ravel() for one in found])
    margin = 0.06 * (np.ptp(every) or abs(every[0]) or 1.0)
    limits = (every.min() - margin, every.max() + margin)
    return [_dependence(one, head, target, limits) for one in found]


def _moved(found: Dependence, head: Any) -> np.ndarray:
    """The outputs to draw. With many classes, those that the column moves most."""
    if head.classes is not None and len(head.classes) == 2:
        return np.array([head.positive if isinstance(head, Probabilities) else 1])
    return np.sort(np.argsort(-np.ptp(found.outputs, axis=0))[:_MOST_CURVES])


def _dependence(found: Dependence, head: Any, target: str, limits: tuple[float, float]) -> bytes:
    column, feature, values, outputs = found
    classes, shown = head.classes, _moved(found, head)
    what = "probability" if isinstance(head, Probabilities) else "share predicted"
    if classes is None:
        what = f"predicted {shortened(target)}"
    elif len(classes) == 2:
        what = f"{what}: {shortened(classes[shown[0]])}"
    names, name = _level_names(found), shortened(feature.name, 40)
    discrete = bool(names)
    ax = _axes(what, "") if discrete else _axes(name, what)
    (ax.set_xlim if discrete else ax.set_ylim)(limits)
    x = values
    if discrete:
        ax.set_yticks(values, [style.literal(shortened(level, 18)) for level in names])
        ax.set(ylabel=style.literal(name), ylim=(values[-1] + 0.5, values[0] - 0.5))
    elif feature.part == "hour":
        x = np.array(column.calendar["hour"])
    elif column.kind == "date" and not feature.part:
        x = (values + column.spelling.utc_offset).astype("datetime64[s]")
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif len(values) > 4 and np.diff(values).max() > _WIDEST_GAP * np.ptp(values):
        # A long tail would squash the rest against one edge, so the values are spaced evenly.
        x, ticks = np.arange(len(values)), np.linspace(0, len(values) - 1, 5).round().astype(int)
        ax.set_xticks(ticks, [cell_number(value, 3) for value in values[ticks]])
        ax.set_xlabel(style.literal(f"{name} (uneven scale)"))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=not (values % 1).any()))
    lines = []
    for at in range(len(shown)):
        points = (outputs[:, shown[at]], x) if discrete else (x, outputs[:, shown[at]])
        line = {"linestyle": ""} if discrete else {"markersize": 3}
        lines += ax.plot(*points, color=style.colour(at), marker=style.MARKERS[at], **line)
    if classes is not None and len(classes) > 2:
        labels = [shortened(label, 16) for label in classes[shown]]
        across = 5 if max(map(len, labels)) <= 3 else 2
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": across}
        style.legend(ax, lines, labels, fontsize=8, columnspacing=1, **place)
    return _svg(ax)
