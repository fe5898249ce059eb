"""The positive class of two, and labels from probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np

from rosenblatt.inspection.verdict import balanced_note, neglect_warning
from rosenblatt.inspection.wording import class_name
from rosenblatt.maths.heads import Head, Probabilities
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.names import counted, listed
from rosenblatt.tables.predicting import RawPredictor
from rosenblatt.tables.words import as_text


def _of_two(head: Head, what: str) -> Probabilities:
    if isinstance(head, Probabilities) and len(head.classes) == 2:
        return head
    if head.classes is None:
        instead = "predicts a quantity"
    else:
        count = len(head.classes)
        instead = "gives no probabilities" if count == 2 else f"has {count:,} classes"
    raise ValueError(f"{what} is for the probabilities of two classes, and this model {instead}.")


def choose_positive(head: Head, label: Any) -> Head:
    """The head with this class as its positive one. None leaves it as it is."""
    if label is None:
        return head
    two = _of_two(head, "A positive class")
    labels = two.classes.tolist()
    names, wanted = list(map(as_text, labels)), as_text(label)
    alike = [at for at, name in enumerate(labels, 1) if str(name).casefold() == wanted.casefold()]
    if not (code := Levels(names).code(wanted) or next(iter(alike), 0)):
        raise ValueError(f"The positive class {label!r} is not one of {listed(labels)}.")
    return replace(two, positive=code - 1)


class Decisions:
    """Gives class indices: of the likeliest class, or by a threshold on the positive one."""

    def __init__(self, model: RawPredictor, threshold: float | None) -> None:
        self._model, self._threshold, self._flagged = model, threshold, 0
        self._positive = 0 if threshold is None else _of_two(model.head, "--threshold").positive

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        if self._threshold is None:
            return predictions.argmax(axis=1)
        flagged = predictions[:, self._positive] >= self._threshold
        self._flagged += int(flagged.sum())
        return np.where(flagged, self._positive, 1 - self._positive)

    def notes(self) -> list[str]:
        """What the user should know of the labels so far."""
        head, facts = self._model.head, self._model.facts
        if self._threshold is None:
            told = neglect_warning(head, facts.get("diagnostics", {}), "held-out rows")
        else:
            told = (
                f"Predicted {class_name(head.classes[self._positive])} for "
                f"{counted(self._flagged, 'row')}, where its probability is at least "
                f"{self._threshold:g}."
            )
        return list(filter(None, [told, balanced_note(head, facts)]))
