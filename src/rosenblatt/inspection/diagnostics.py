"""What predictions show beyond their scores, as JSON data that holds no row.

A classifier has ``classes`` and ``confusion``; with probabilities, ``calibration``; and with two
classes, ``prevalence``, ``thresholds`` and ``lift``. A regressor with intervals has ``intervals``.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rosenblatt.maths.heads import Head, Outcomes, Probabilities
from rosenblatt.maths.metrics import Ranking, mean
from rosenblatt.tables.predicting import RawPredictor

Diagnostics = dict[str, Any]

COVERAGE = 0.9
_THRESHOLDS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9])
_TOPS = (0.01, 0.05, 0.1, 0.2, 0.5)
_EDGES = np.array([0.01, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99])
_FEWEST_IN_BIN = 25
_FEWEST_IN_TOP = 10
_MOST_CLASSES = 30


def is_reweighted(facts: Mapping[str, Any]) -> bool:
    """Whether training weighted the classes, so that it did not see them in their real shares."""
    return bool(facts.get("balanced") or facts.get("reweighted"))


def claims_of(model: RawPredictor, features: np.ndarray, predictions: np.ndarray) -> list[Any]:
    """For each target, what the model says of each row that the truth can put to the test.

    That is an interval, (rows, 2); or the probability of the positive class of two, or of the
    likeliest of more. It is None where the model says no such thing.
    """
    head = model.head
    parts = head.by_target(predictions)
    if isinstance(head, Probabilities):
        return [p[:, head.positive] if p.shape[1] == 2 else p.max(axis=1) for p in parts]
    if head.classes is None:
        try:
            return list(model.intervals(features, COVERAGE).swapaxes(0, 1))
        except ValueError:
            pass
    return [None] * len(parts)


def diagnose(head: Head, outcomes: Outcomes, claims: np.ndarray | None) -> Diagnostics:
    """For one target, with its part of `claims_of`."""
    y, weight, predicted, _ = outcomes
    if head.classes is None:
        return {} if claims is None else {"intervals": _intervals(outcomes, claims)}
    count = len(head.classes)
    true, named = np.bincount(y[y >= 0], minlength=count), np.bincount(predicted, minlength=count)
    found: Diagnostics = {
        "classes": {"true": true.tolist(), "predicted": named.tolist()},
        "confusion": _confusion(y, predicted, true),
    }
    if claims is None or not isinstance(head, Probabilities):
        return found
    happened = y == (head.positive if count == 2 else predicted)
    found["calibration"] = _calibration(claims, happened, weight)
    if count == 2 and happened.any():
        ranking = Ranking.of(claims, happened, weight)
        found["prevalence"] = float(mean(happened, weight))
        found["thresholds"] = _thresholds(ranking, float(mean(claims, weight)))
        found["lift"] = _lift(ranking, len(y))
    return found


def _confusion(y: np.ndarray, predicted: np.ndarray, true: np.ndarray) -> dict[str, Any]:
    """The commonest classes each have a row and a column, and the rest share the last."""
    shown = np.sort(np.argsort(-true, kind="stable")[:_MOST_CLASSES])
    size = len(shown) + 1
    place = np.full(len(true) + 1, size - 1)  # the last is for −1, a class new to the model
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[y] * size + place[predicted], minlength=size**2).reshape(size, size)
    size -= not (counts[-1].any() or counts[:, -1].any())
    return {"classes": shown.tolist(), "counts": counts[:size, :size].tolist()}


def _calibration(said: np.ndarray, happened: np.ndarray, weight: np.ndarray) -> dict[str, Any]:
    """Bins are finer near 0 and 1, and one with too few rows to show anything joins the next."""
    fine = _EDGES.searchsorted(said, "right")
    merged, full, held = [], 0, 0
    for rows in np.bincount(fine).tolist():
        merged.append(full)
        full, held = (full + 1, 0) if held + rows >= _FEWEST_IN_BIN else (full, held + rows)
    bins = np.minimum(merged, max(full - 1, 0))[fine]
    total = np.bincount(bins, weight)
    return {
        "predicted": (np.bincount(bins, weight * said) / total).tolist(),
        "observed": (np.bincount(bins, weight * happened) / total).tolist(),
        "rows": (total**2 / np.bincount(bins, weight**2)).tolist(),  # that the weights amount to
    }


def _thresholds(ranking: Ranking, mean_chance: float) -> list[dict[str, Any]]:
    """Round thresholds from about the mean probability up, while they flag any row, and 0.5."""
    chances, positives, negatives = ranking
    first = max(int(_THRESHOLDS.searchsorted(min(mean_chance, 0.1), "right")) - 1, 0)
    total, wanted, rows = (positives + negatives).sum(), positives.sum(), []
    for threshold in _THRESHOLDS[first:].tolist():
        hits, misses = (side[chances >= threshold].sum() for side in (positives, negatives))
        if (flagged := hits + misses) or threshold == 0.5:
            rows.append(
                {
                    "threshold": threshold,
                    "flagged": float(flagged / total),
                    "precision": float(hits / flagged) if flagged else None,
                    "recall": float(hits / wanted),
                    "f1": float(2 * hits / (flagged + wanted)),
                }
            )
    return rows


def _lift(ranking: Ranking, rows: int) -> list[dict[str, float]]:
    """Among the highest-ranked rows. Tied rows are taken in proportion."""
    _, positives, negatives = ranking
    taken, hits = (np.append(0, side.cumsum()) for side in (positives + negatives, positives))
    tops = [top for top in _TOPS if top * rows >= _FEWEST_IN_TOP]
    recalls = np.interp(tops, taken / taken[-1], hits / hits[-1]).tolist()
    prevalence = float(hits[-1] / taken[-1])
    return [
        {"top": top, "precision": prevalence * recall / top, "recall": recall, "lift": recall / top}
        for top, recall in zip(tops, recalls, strict=True)
    ]


def _intervals(outcomes: Outcomes, bounds: np.ndarray) -> dict[str, Any]:
    y, predicted, (lower, upper) = outcomes.y[:, 0], outcomes.predicted[:, 0], bounds.T
    by_row = np.column_stack([predicted, y, (lower <= y) & (y <= upper), upper - lower])

    def means(rows: Any) -> dict[str, float]:
        figures = mean(by_row[rows], outcomes.weight[rows]).tolist()
        return dict(zip(("predicted", "true", "coverage", "width"), figures, strict=True))

    fifths = np.array_split(predicted.argsort(), 5) if len(y) >= 5 * _FEWEST_IN_TOP else []
    each = [{"fifth": at, **means(rows)} for at, rows in enumerate(fifths, 1)]
    return {"level": COVERAGE, **means(slice(None)), "by_prediction": each}
