"""Why a model predicts what it does for each row, as Shapley values of the original columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from rosenblatt.backends.cpu.runtime.threads import thread_count
from rosenblatt.inspection.columns import main_features, of_every_column
from rosenblatt.inspection.shapley import Shapley
from rosenblatt.inspection.summaries import Summaries
from rosenblatt.maths.heads import ClassScores
from rosenblatt.model.schema import Column
from rosenblatt.tables.predicting import RawPredictor

if TYPE_CHECKING:
    import polars as pl

_PART_VALUES = 1_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """For each row, ``base_values + values.sum(axis=1)`` is the prediction.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns) or (n_rows, n_columns, n_outputs)
        There is a last axis where the prediction has one. An ignored column has zeros.
    base_values : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        The mean prediction for the background, which is the same in every row.
    data : object ndarray of shape (n_rows, n_columns)
        The cells as the model read them. None stands for a text, or for a cell that it ignores.
    feature_names : list of str
    output_names : list
        The classes that the outputs are for, or else their positions.
    output_kind : {"probability", "score", "label", "target"}
        A class's probability, a perceptron's score, one of several labels, or a quantity.
    positive : int
        Of two classes, the position of the one that tables and plots show. The other mirrors it.
    """

    values: np.ndarray
    base_values: np.ndarray
    data: np.ndarray
    feature_names: list[str]
    output_names: list[Any]
    output_kind: str
    positive: int = 1

    def __repr__(self) -> str:
        return f"Explanation(values of shape {self.values.shape})"

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Explanation:
        """Some of the rows. One position gives an explanation of one row."""
        at = np.atleast_1d(np.arange(len(self))[rows])
        parts = {name: getattr(self, name)[at] for name in ("values", "base_values", "data")}
        return replace(self, **parts)

    @property
    def of_classes(self) -> bool:
        return self.output_kind in ("probability", "score")

    def by_output(self) -> tuple[np.ndarray, np.ndarray]:
        """``values`` and ``base_values``, with a last axis even for one output."""
        return np.atleast_3d(self.values), self.base_values.reshape(len(self), -1)

    @property
    def shown(self) -> slice:
        """The outputs that are worth showing."""
        two = self.of_classes and len(self.output_names) == 2
        return slice(self.positive, self.positive + 1) if two else slice(0, None)

    def to_frame(self) -> pl.DataFrame:
        """A Polars frame with ``base_value`` and each column's value, a line for each row.

        Of two classes it has the positive one. With more classes or targets it has a line for
        each, and ``row`` and ``class`` or ``target`` tell them apart. Those names get an
        underscore in front if the table has them too.
        """
        import polars as pl

        def unique(name: str) -> str:
            return unique(f"_{name}") if name in self.feature_names else name

        values, base = (array[..., self.shown] for array in self.by_output())
        columns: dict[str, Any] = {}
        if (count := base.shape[1]) > 1:
            columns[unique("row")] = np.repeat(np.arange(len(self)), count)
        if count > 1 or self.of_classes:
            name = unique("class" if self.of_classes else self.output_kind)
            columns[name] = self.output_names[self.shown] * len(self)
        columns[unique("base_value")] = base.ravel()
        lines = values.transpose(1, 0, 2).reshape(len(self.feature_names), -1)
        return pl.DataFrame(columns | dict(zip(self.feature_names, lines, strict=True)))

    def reasons(self, count: int) -> dict[str, Any]:
        """Columns ``reason_1``, ``effect_1`` and so on, for the values that are largest in size.

        Of two classes they are for the positive one, and of more, for the one that is predicted.
        """
        import polars as pl

        values, base = (array[..., self.shown] for array in self.by_output())
        rows = np.arange(len(self))
        if self.of_classes:
            values = values[rows, :, (base + values.sum(axis=1)).argmax(axis=1)][:, :, None]
        names, columns = pl.Series(self.feature_names), dict[str, Any]()
        for target, own in enumerate(values.transpose(2, 0, 1), 1):
            suffix = f"_{target}" * (values.shape[2] > 1)
            for place, at in enumerate((-np.abs(own)).argsort(kind="stable").T[:count], 1):
                effect = own[rows, at]
                reason = names.gather(at).scatter(np.flatnonzero(effect == 0), None)
                columns |= {f"reason_{place}{suffix}": reason, f"effect_{place}{suffix}": effect}
        return columns


def _cells(column: Column, values: np.ndarray) -> Any:
    if column.kind == "text":
        return None
    if column.kind == "category":
        return np.array([None, *column.levels], object)[values.astype(np.int64)]
    if column.kind == "date":
        epoch = datetime(1970, 1, 1) + timedelta(seconds=column.spelling.utc_offset)
        plausible = (values > -6e10) & (values < 2.5e11)  # the years that Python has
        pairs = zip(values.tolist(), plausible, strict=True)
        return [epoch + timedelta(seconds=s) if known else np.nan for s, known in pairs]
    return values


class Explainer:
    """Explains rows of features against a background of features, or else the model's own."""

    def __init__(
        self,
        model: RawPredictor,
        background: np.ndarray | None,
        n_jobs: int | None = None,
        tolerance: float | None = None,
    ) -> None:
        if background is None:
            if (summaries := Summaries.of(model)) is None:
                raise ValueError(
                    f"This {model.kind} holds no summary of its training rows to compare with. "
                    "Give a background, such as 100 of those rows"
                    + ", or fit it again to store one" * model.takes_gaps
                    + "."
                )
            background = summaries.background
        self.model, self._threads = model, thread_count(n_jobs)
        self._shapley = Shapley(model, background, tolerance)

    def __call__(self, features: np.ndarray) -> Explanation:
        schema, head = self.model.schema, self.model.head
        values = of_every_column(schema, self._shapley(features, self._threads), axis=1)
        base, names = np.tile(self._shapley.base, (len(features), 1)), list(range(values.shape[2]))
        if head.classes is None or self.model.n_targets > 1:
            kind = "target" if head.classes is None else "label"
        else:
            kind = "score" if type(head) is ClassScores else "probability"
            names = head.classes.tolist()
        if len(names) == 1 or (kind == "score" and len(names) == 2):  # as `decision_function` does
            values, base, names = values[..., -1], base[:, -1], names[-1:]
        data = np.full(values.shape[:2], None)
        used = (at for at, column in enumerate(schema.columns) if column.kind != "ignored")
        for at, main in zip(used, main_features(schema), strict=True):
            data[:, at] = _cells(schema.columns[at], features[:, main])
        positive = getattr(head, "positive", 1)
        return Explanation(values, base, data, schema.names, names, kind, positive)

    def in_parts(self, features: np.ndarray) -> Iterator[tuple[slice, Explanation]]:
        """Some rows at a time, since each has a value for every column and class."""
        size = _PART_VALUES // (len(self.model.schema.columns) * len(self._shapley.base)) + 1
        for start in range(0, len(features), size):
            yield slice(start, start + size), self(features[start : start + size])
