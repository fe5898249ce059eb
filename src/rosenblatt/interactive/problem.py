"""The data of a run: drawn or taken from the table, split, added to and scaled."""

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler

from rosenblatt.datasets import Line
from rosenblatt.interactive.settings import MADE_UP, Settings
from rosenblatt.interactive.table import Table
from rosenblatt.plot.plane import Plane


class Problem:
    """Points on a plane, their targets, and the lines of Python that make the same.

    Attributes
    ----------
    shown : ndarray of shape (n_samples, 2)
        Where each point is drawn. For a curve, its input and its target.
    X, y : ndarray
        The same points as the model takes them.
    train, test : ndarray of int
    classes : ndarray or None
        The values of ``y``, unless it is regressed. ``class_names`` has what they stand for.
    imports, code : list of str
        They define ``points``, ``targets``, ``train`` and ``test``.
    """

    def __init__(self, settings: Settings, table: Table | None = None) -> None:
        self.imports: list[str] = []
        self.code: list[str] = []
        self.line: Line | None = None
        self.classes: NDArray | None = None
        self.class_names: list[str] = []
        self.curve = settings.data == "curve"
        self.table = table if settings.data == "table" else None
        self._scaler: StandardScaler | None = None
        if self.table is None:
            self._draw(settings)
        else:
            self._take(self.table, settings.columns)
        self.plane = Plane(self._placed(), None)
        self._split(settings)
        self._add(settings)
        self.shown = self._placed()
        if self.table is not None:
            self._scale()

    def inputs(self, places: NDArray) -> NDArray[np.float64]:
        """Turn places on the plane, of shape (n, 2), into rows for the model."""
        if self.curve:
            return np.ascontiguousarray(places[:, :1])
        return places if self._scaler is None else self._scaler.transform(places)

    def nearest(self, across: float, up: float) -> int:
        """Return the point that is drawn nearest to a place."""
        gaps = (self.shown - (across, up)) / np.ptp(self.plane.limits, axis=1)
        return int(np.hypot(*gaps.T).argmin())

    def _placed(self) -> NDArray[np.float64]:
        return np.column_stack([self.X, self.y]) if self.curve else self.X

    def _draw(self, settings: Settings) -> None:
        call = MADE_UP[settings.data].draw(
            n_samples=settings.points, noise=settings.noise, random_state=settings.seed
        )
        self.X, self.y, *rest = call()
        self.line = rest[0] if rest else None
        self.imports.append(call.imported())
        self.code.append(call.assigned("points, targets" + ", line" * len(rest)))
        self.axis_names = ["x1", "y" if self.curve else "x2"]
        if not self.curve:
            self.classes = np.unique(self.y)
            self.class_names = [f"class {label}" for label in self.classes]

    def _take(self, table: Table, columns: tuple[int, int]) -> None:
        self.X, self.y = table.rows(columns)
        names = [table.names[index] for index in columns]
        if len(np.unique(self.y)) < 2:
            raise ValueError(
                f"The rows that have both {names[0]!r} and {names[1]!r} hold fewer than two "
                "values of the target. Choose other columns."
            )
        self.imports += [*table.imports, "from rosenblatt.interactive import two_columns"]
        self.code += [*table.code, f"points, targets = two_columns(X, y, {table.spelt(columns)})"]
        self.axis_names = names
        if not table.regresses:
            labels, self.y = np.unique(self.y, return_inverse=True)
            self.code.append("labels, targets = np.unique(targets, return_inverse=True)")
            self.classes = np.arange(len(labels))
            self.class_names = [f"{x:.15g}" if isinstance(x, float) else x for x in labels]

    def _split(self, settings: Settings) -> None:
        count = len(self.y)
        held = 0 if settings.truth_table else int(round(settings.test_share * count, 6))
        order = np.random.default_rng(settings.seed).permutation(count)
        self.test, self.train = order[:held], order[held:]
        self.code += [
            f"order = np.random.default_rng({settings.seed}).permutation({count})",
            f"test, train = order[:{held}], order[{held}:]",
        ]

    def _add(self, settings: Settings) -> None:
        if not settings.added:
            return
        count = len(self.y)
        points = [[across] if self.curve else [across, up] for across, up, _ in settings.added]
        targets = [
            up if self.classes is None else int(self.classes[position])
            for _, up, position in settings.added
        ]
        self.X, self.y = np.vstack([self.X, points]), np.append(self.y, targets)
        self.train = np.append(self.train, range(count, len(self.y)))
        self.code += [
            f"points = np.vstack([points, {points}])",
            f"targets = np.append(targets, {targets})",
            f"train = np.append(train, range({count}, {len(self.y)}))",
        ]

    def _scale(self) -> None:
        self.imports.append("from sklearn.preprocessing import StandardScaler")
        self.code.append("points = StandardScaler().fit(points[train]).transform(points)")
        with np.errstate(all="ignore"):
            self._scaler = StandardScaler().fit(self.X[self.train])
            self.X = self._scaler.transform(self.X)
            spreads = list(self._scaler.var_)
            if self.classes is None:
                self.code.append("targets = (targets - targets.mean()) / targets.std()")
                spreads.append(self.y.std())
                self.y = (self.y - self.y.mean()) / self.y.std()
        if not np.isfinite([*spreads, self.X.sum(), self.y.sum()]).all():
            raise ValueError("These columns hold numbers that are too large to scale.")
