"""What a model keeps of its training rows, for explanations and for drift: never a row itself."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.inspection.columns import main_features, owners
from rosenblatt.inspection.evidence import Evidence
from rosenblatt.inspection.sensitivity import affordable_rows, sensitivities
from rosenblatt.model.layers import require, require_array
from rosenblatt.model.schema import Column, Schema
from rosenblatt.model.table import TableModel
from rosenblatt.tables.inference import MIN_COUNT
from rosenblatt.tables.predicting import RawPredictor, TablePredictor
from rosenblatt.training.setup import Sample

_QUANTILES = np.array([0.01, *np.arange(1, 20) / 20, 0.99])
_BACKGROUND_ROWS = 24  # an explanation's time grows with these
_FEWEST_HELD = 10  # rows, below which those of training show the importances better
_CANDIDATES = 6  # backgrounds, of which the one with the most typical mean prediction is kept
_SPARE_SECONDS = 1.0  # of a time limit, without which there is one candidate
_CORRELATED_ROWS = 96  # that settle how the columns of the background go together


class Summaries(NamedTuple):
    """Arrays run over the columns that the model uses. A text is known by its length."""

    rows: int  # in the sample that the shares come from
    importances: np.ndarray  # they add up to 1, unless no column matters
    missing: np.ndarray  # the share of missing cells
    unseen: np.ndarray  # the share of cells in no level that new rows like these would have
    ranges: np.ndarray  # (columns, 2), over all the rows; NaN if there was no value
    quantiles: np.ndarray  # (columns, quantiles), of numbers or of a category's codes
    below: np.ndarray  # (columns, 2 * quantiles): the shares of values under each, then up to each
    background: np.ndarray  # (rows, features)

    @classmethod
    def of(cls, model: RawPredictor) -> Summaries | None:
        """Those that a model has stored, checked, since kernels trust the background's codes."""
        if "summaries" not in model.facts:
            return None
        columns, levels = len(model.schema.used), [f.levels for f in model.schema.features]
        try:
            found = cls(**model.facts["summaries"])
            count, rows = found.quantiles.shape[-1], max(len(found.background), 1)
            shapes = [(columns,)] * 3 + [(columns, n) for n in (2, count, 2 * count)]
            for name, shape in zip(cls._fields[1:], [*shapes, (rows, len(levels))], strict=True):
                require_array(name, getattr(found, name), shape, np.float64)
            codes = (found.background >= 0) & (found.background < levels)
            usable = np.where(levels, codes, ~np.isinf(found.background))
            # Only a column whose sampled cells were all missing has NaN among its values.
            values = np.hstack([found.ranges, found.quantiles])[found.missing < 1]
            shares = (found.importances, found.missing, found.unseen, found.below)
            finite = all(np.isfinite(array).all() for array in (values, *shares))
            require(usable.all() and finite and found.rows > 0, "they hold impossible values")
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"The model's summaries of training are damaged: {error}") from error
        return found


def empty_values(schema: Schema) -> np.ndarray:
    """For each used column, what stands for an empty cell other than NaN, or else NaN."""

    def value(column: Column) -> float:
        if column.kind == "category" and "" in column.levels:
            return column.levels.index("") + 1
        return 0.0 if column.kind == "text" else np.nan

    return np.array(list(map(value, schema.used)), np.float64)


def counts_below(ordered: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """In each sorted line, how many values are under each of its cuts, and then up to each."""
    cuts = np.hstack([cuts, np.nextafter(cuts, np.inf)])
    return np.array([line.searchsorted(own) for line, own in zip(ordered, cuts, strict=True)])


def summarise(
    model: TableModel, by_fold: Mapping[int, TableModel], sample: Sample
) -> dict[str, Any]:
    """The fields of `Summaries`. ``by_fold`` has the members that held out each fold."""
    schema, rng, uniform = model.schema, np.random.default_rng(0), sample.uniform
    rows, tests = affordable_rows(model, seconds := sample.setup.options.seconds_left())
    late = seconds < _SPARE_SECONDS
    held = sample.inspected.take(np.isin(sample.inspected.ids, list(by_fold)))
    held = held.take(held.ids.argsort(kind="stable")[:rows])  # each fold takes time to set up
    if len(held.y) >= _FEWEST_HELD:
        evidence = Evidence.held_out(held, {fold: by_fold[fold] for fold in np.unique(held.ids)})
        assert evidence is not None
    else:
        ones = np.ones(len(uniform[:rows]))
        models = [(TablePredictor(model), np.arange(len(ones)))]
        evidence = Evidence(uniform[:rows], ones, ones, models)
    # Held-out rows may all come from a few groups or stretches of time, and would swap too little.
    others = uniform.take(range(1, len(evidence.y) + 1), axis=0, mode="wrap")

    mains = main_features(schema)
    ordered = np.sort(np.ascontiguousarray(uniform.T[mains]), axis=1)  # NaN comes last
    present = (ordered == ordered).sum(axis=1, keepdims=True)
    quantiles = np.take_along_axis(ordered, (_QUANTILES * present).astype(np.int64), axis=1)
    empty = (ordered == empty_values(schema)[:, None]).mean(axis=1)
    unseen = np.zeros(len(mains))
    for at, main in enumerate(mains):
        if levels := schema.features[main].levels:
            # As in Good-Turing: new rows miss the levels more often than those that chose them.
            counts = np.bincount(ordered[at].astype(np.int64), minlength=levels)
            fragile = MIN_COUNT * (counts[1:] <= MIN_COUNT).sum() / model.facts["rows"]
            unseen[at] = min(counts[0] / len(uniform) + fragile, 1.0)

    candidates, best = _backgrounds(schema, uniform, ordered, 1 if late else _CANDIDATES, rng), 0
    if not late:
        means = evidence.models[0][0].from_features(np.concatenate(candidates), 1)
        means = means.reshape(*candidates.shape[:2], -1).mean(axis=1)
        best = int(np.abs(means - model.facts["guess"]).sum(axis=1).argmin())
    return Summaries(
        len(uniform),
        sensitivities(evidence, others, tests),
        1 - present[:, 0] / len(uniform) + empty,
        unseen,
        np.ascontiguousarray(sample.ranges.T[mains]),
        quantiles,
        counts_below(ordered, quantiles) / np.maximum(present, 1),
        candidates[best].copy(),
    )._asdict()


def _backgrounds(
    schema: Schema,
    features: np.ndarray,
    ordered: np.ndarray,
    candidates: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Made-up rows, (candidates, rows, features), from a Gaussian copula of the columns.

    Each column takes evenly spaced quantiles. They are dealt out by random sums of the real rows'
    ranks, which are correlated as those ranks are, without any matrix of columns by columns.
    """
    mains, column_of, count = main_features(schema), owners(schema), _BACKGROUND_ROWS
    places = ((np.arange(count) + 0.5) * len(features) / count).astype(np.int64)
    # A text goes by its first score, which follows its length and says more of the prediction.
    keys = mains + np.array([column.kind == "text" for column in schema.used])
    quantiles, ordered = ordered[:, places][column_of], ordered.copy()
    for at in np.flatnonzero(np.bincount(column_of) > 1):  # a column's features stay together
        rows = features[:, keys[at]].argsort()
        ordered[at] = features[rows, keys[at]]
        quantiles[column_of == at] = features[rows[places]][:, column_of == at].T
    ranks = sum(np.hsplit(counts_below(ordered, features[:_CORRELATED_ROWS].T[keys]), 2))
    ranks = ranks - np.mean(ranks, axis=1, keepdims=True)
    sums = ranks @ rng.standard_normal((ranks.shape[1], candidates * count))
    # Jitter keeps even columns that always agree from coming together as a real row.
    sums += 0.5 * (sums.std(axis=1, keepdims=True) + 1) * rng.random(sums.shape)
    order = sums.reshape(len(mains), candidates, count).argsort(axis=2)[column_of]
    dealt = np.empty(order.shape)
    np.put_along_axis(dealt, order, quantiles[:, None], axis=2)
    return dealt.transpose(1, 2, 0)
