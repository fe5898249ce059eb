"""What a model does over the whole plane, as images and outlines."""

from typing import NamedTuple

import numpy as np
from contourpy import contour_generator
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

from rosenblatt.interactive.problem import Problem
from rosenblatt.interactive.run import Run
from rosenblatt.plot import style
from rosenblatt.plot.decisions import class_leads, class_scores

_SIDE, TILE_SIDE = 120, 24
# How strongly the surest region is tinted, so that points still stand out on it.
_TINT = 0.34
_COLOURS = to_rgba_array(style.PALETTE)[:, :3]
# A regressed target takes the strongest colour at this many standard deviations.
_REACH = 2.5


class Surface(NamedTuple):
    image: NDArray[np.uint32]  # (side, side) of RGBA, by rows from the bottom
    outline: NDArray[np.float64]  # (n, 2), with NaN between strokes


class Shader:
    """Evaluates models on fixed grids over one problem's plane."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._mesh = problem, problem.plane.grid(_SIDE)
        self._fine = problem.inputs(self._mesh.reshape(-1, 2))
        self._coarse = problem.inputs(problem.plane.grid(TILE_SIDE).reshape(-1, 2))

    def surface(self, run: Run, probabilities: bool) -> Surface:
        """Return the shading, and the boundary or the regressed curve."""
        model, limits = run.model, self._problem.plane.limits
        if self._problem.curve:
            # Far enough out to leave the picture steeply, and near enough to be drawn.
            heights = np.clip(model.predict(self._fine[:_SIDE]), *(100 * limits[1]))
            return Surface(
                _pixels(np.ones((1, 1, 3))), np.column_stack([self._fine[:_SIDE], heights])
            )
        if self._problem.classes is None:
            colours = target_colours(model.predict(self._fine).reshape(_SIDE, _SIDE))
            return Surface(_pixels(1 - 0.7 * (1 - colours)), np.empty((0, 2)))
        scores = np.nan_to_num(class_scores(model, self._fine)).reshape(_SIDE, _SIDE, -1)
        if not scores.any():  # a perceptron with no weights has no opinion
            return Surface(_pixels(np.ones((1, 1, 3))), np.empty((0, 2)))
        tint = np.full((_SIDE, _SIDE), 0.7 * _TINT)
        if probabilities and not run.perceptron:
            second, first = np.moveaxis(np.exp(np.sort(scores, axis=-1)[..., -2:]), -1, 0)
            tint = _TINT * (first - second)
        image = _pixels(1 - tint[..., None] * (1 - _COLOURS)[scores.argmax(axis=-1)])
        strokes, (across, up) = [np.empty((0, 2))], np.moveaxis(self._mesh, -1, 0)
        for _, lead, outlined in class_leads(scores):
            if outlined:
                for stroke in contour_generator(across, up, lead).lines(0):
                    strokes += [np.asarray(stroke), np.full((1, 2), np.nan)]
        return Surface(image, np.concatenate(strokes))

    def responses(self, run: Run) -> list[NDArray]:
        """Return each layer's small images: shape (units, side, side), from -1 to 1."""
        model, rows = run.model, self._coarse
        if run.perceptron:
            inputs = rows if model.feature_map_ is None else model.feature_map_.transform(rows)
            hidden, outputs = [], np.sign(model.decision_function(rows))
        else:
            inputs = rows
            hidden = [model.hidden_activations(rows, n) for n in range(len(model.coefs_) - 1)]
            if self._problem.classes is None:
                outputs = model.predict(rows)
            else:
                outputs = model.predict_proba(rows)[:, -len(model.intercepts_[-1]) :]
        tiles = []
        for layer in (inputs, *hidden, outputs):
            values = np.nan_to_num(layer).reshape(TILE_SIDE, TILE_SIDE, -1)
            # An unbounded unit is scaled to fit, and a faint one stays faint.
            maps = np.moveaxis(values / np.maximum(1.0, abs(values).max(axis=(0, 1))), -1, 0)
            tiles.append(_as_graphs(maps) if self._problem.curve else maps)
        return tiles


def target_colours(values: NDArray) -> NDArray[np.float64]:
    """Return RGB for a standardised target."""
    return style.DIVERGING(0.5 + np.clip(np.nan_to_num(values), -_REACH, _REACH) / _REACH / 2)[
        ..., :3
    ]


def _as_graphs(maps: NDArray) -> NDArray:
    """With one input, a response reads better as the area under its curve."""
    levels = np.linspace(-1, 1, TILE_SIDE)[:, None]
    filled = np.clip((maps * np.sign(levels) - abs(levels)) * TILE_SIDE / 2 + 0.5, 0, 1)
    return np.sign(levels) * filled


def _pixels(rgb: NDArray) -> NDArray[np.uint32]:
    rgba = np.full((*rgb.shape[:2], 4), 255, np.uint8)
    rgba[..., :3] = 255 * rgb
    return rgba.view(np.uint32)[..., 0]
