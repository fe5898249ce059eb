"""What moved one prediction, or many."""

from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from scipy.stats import rankdata

from rosenblatt.inspection.explain import Explanation
from rosenblatt.plot import style

_GREY = "#999999"
_LOW_TO_HIGH = LinearSegmentedColormap.from_list(
    "cells", [style.NEGATIVE, "#C9B8CE", style.POSITIVE]
).with_extremes(bad=_GREY)
_MOST_DOTS = 2000  # for each column
_LONGEST = 28  # characters of a name or a cell


def explanation(
    explained: Explanation, *, output: Any = None, most: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw what ``explain`` gave: a waterfall for one row, or a beeswarm for many.

    A dot has the colour of its cell, or is grey if that is no number or date.

    Parameters
    ----------
    explained : Explanation
        ``explained[3]`` is one of its rows.
    output : class or int, optional
        The class, or the position of the target. By default, the positive one of two classes, the
        class that is predicted most, or the first target.
    most : int, default=10
        Columns to show. The others are summed in a last line.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    if most < 1 or not len(explained):
        raise ValueError("There must be at least one row and one column to show.")
    values, base = explained.by_output()
    at = _chosen(explained, output, base + values.sum(axis=1))
    values, names = values[:, :, at], list(map(_short, explained.feature_names))
    sizes = np.abs(values).mean(axis=0)
    order = (-sizes).argsort(kind="stable")[: max(1, np.count_nonzero(sizes))]
    shown, rest = np.split(order, [most + (len(order) == most + 1)])
    lines, cells = list(values.T[shown]), list(explained.data.T[shown])
    labels = [names[column] for column in shown]
    if len(explained) == 1:
        labels = [name + _equals(cell) for name, [cell] in zip(labels, cells, strict=True)]
    if len(rest):
        lines.append(values[:, rest].sum(axis=1))
        cells.append(np.full(len(values), None))
        labels.append(f"{len(rest):,} other columns")
    ax, quantity = style.axes(ax, (7.5, 1.5 + 0.36 * len(lines))), _quantity(explained, at)
    if len(explained) == 1:
        _waterfall(ax, np.concatenate(lines), base[0, at])
        ax.set_xlabel(style.literal(quantity))
    else:
        _beeswarm(ax, lines, cells)
        ax.set_xlabel(style.literal(f"change in the {quantity}"))
    ax.set_yticks(range(len(labels)), list(map(style.literal, labels)))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    return ax


def _chosen(explained: Explanation, output: Any, predictions: np.ndarray) -> int:
    names = explained.output_names
    if output is None:
        if not explained.of_classes:
            return 0
        return explained.shown.start + int(predictions[:, explained.shown].mean(axis=0).argmax())
    if output not in names:
        raise ValueError(f"output must be one of {names[:20]}, not {output!r}.")
    return names.index(output)


def _quantity(explained: Explanation, at: int) -> str:
    name, kind = explained.output_names[at], explained.output_kind
    if kind == "target":
        return "prediction" + f" of target {name}" * (len(explained.output_names) > 1)
    return f"probability of label {name}" if kind == "label" else f"{kind} of {_short(name)}"


def _short(text: Any) -> str:
    text = str(text)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _number(value: float, digits: int, sign: str = "") -> str:
    whole = 10 ** (digits - 1) <= abs(value) < 1e12
    return format(value, f"{sign},.0f" if whole else f"{sign},.{digits}g").replace("-", "−")


def _equals(cell: Any) -> str:
    if cell is None:
        return ""
    if cell != cell or cell == "":
        return " is missing"
    if isinstance(cell, datetime):
        return f" = {cell:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f" = {_number(cell, 6) if isinstance(cell, float) else _short(cell)}"


def _waterfall(ax: Axes, steps: np.ndarray, base: float) -> None:
    """From the base value at the bottom, up to the prediction."""
    ends, lines = base + np.cumsum(steps[::-1])[::-1], np.arange(len(steps))
    colours = np.where(steps > 0, style.POSITIVE, style.NEGATIVE).tolist()
    ax.use_sticky_edges = False
    ax.barh(lines, steps, 0.65, left=ends - steps, color=colours)
    ax.vlines(ends[1:], lines[:-1], lines[1:], color=_GREY, lw=0.8, zorder=0)
    for line, step, right in zip(lines, steps, np.maximum(ends, ends - steps), strict=True):
        place: dict[str, Any] = {"xytext": (4, 0), "textcoords": "offset points", "va": "center"}
        backing = {"color": "white", "pad": 0.5}
        ax.annotate(_number(step, 3, "+"), (right, line), fontsize=9, bbox=backing, **place)
    ax.axvline(base, color=_GREY, ls="--", lw=1, zorder=0)
    ax.axvline(ends[0], color="black", lw=1, zorder=0)
    ax.margins(x=0.17)
    ax.set_title(f"From a base value of {_number(base, 3)} to {_number(ends[0], 3)}")


def _beeswarm(ax: Axes, lines: list[np.ndarray], cells: list[np.ndarray]) -> None:
    rng, count = np.random.default_rng(0), len(lines[0])
    rows, coloured = rng.permutation(count)[:_MOST_DOTS], False
    bins = np.histogram_bin_edges(np.array(lines)[:, rows], 100)
    for line, (values, own) in enumerate(zip(lines, cells, strict=True)):
        # Dots spread up and down where they are dense.
        places = bins.searchsorted(values[rows])
        density = np.bincount(places)[places]
        heights = line + 0.38 * np.sqrt(density / density.max()) * rng.uniform(-1, 1, len(rows))
        numbers = np.array([_ordinal(cell) for cell in own[rows]])
        ranks = rankdata(numbers, "dense", nan_policy="omit") - 1
        ranks = ranks / np.fmax.reduce(ranks, initial=1.0)
        coloured |= bool(np.isfinite(ranks).any())
        ax.scatter(values[rows], heights, 9, _LOW_TO_HIGH(ranks), linewidths=0)
    ax.axvline(0, color=_GREY, lw=1, zorder=0)
    ax.set_title(f"What moves the predictions for {count:,} rows")
    if coloured:
        bar = ax.figure.colorbar(ScalarMappable(cmap=_LOW_TO_HIGH), ax=ax, aspect=30)
        bar.set_ticks([0, 1], labels=["low", "high"])
        bar.set_label("cell value", labelpad=-12)


def _ordinal(cell: Any) -> float:
    if isinstance(cell, datetime):
        return (cell - datetime.min).total_seconds()
    return float(cell) if isinstance(cell, Real) else np.nan
