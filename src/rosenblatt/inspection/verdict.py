"""How good a model is, in plain words: against guessing, for which rows, and what to do next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rosenblatt.inspection.diagnostics import COVERAGE, Diagnostics, is_reweighted
from rosenblatt.inspection.wording import class_name, guessing, measure_name, number, percent
from rosenblatt.maths.heads import Head, Probabilities
from rosenblatt.maths.metrics import Scores
from rosenblatt.model.description import shortened
from rosenblatt.tables.names import counted, listed

if TYPE_CHECKING:
    from rosenblatt.inspection.segments import Segment

_LEAST_AUC = 0.55
_LEAST_GAIN = 0.02  # of the loss of guessing
_FEWEST_TO_NEGLECT = 5  # rows of a class
_NEGLECT = 0.1  # how often a class is predicted, over how often it occurs
_FEW_ROWS = 200
_LEAST_COVERAGE = 0.8
_WEAK_SEGMENT = 1.5  # its loss over that of all the rows


def balanced_note(head: Head, facts: Mapping[str, Any]) -> str:
    if not (is_reweighted(facts) and isinstance(head, Probabilities)):
        return ""
    if not facts.get("balanced"):
        return "Training weighted the classes, so the probabilities are not their real chances."
    return (
        "Training was balanced, so the probabilities are those of a table in which every class is "
        "as common. They overstate the real chance of a rare class."
    )


def neglect_warning(head: Head, found: Diagnostics, rows: str) -> str:
    """Of the classes that the likeliest label never names, or hardly ever. Empty if none."""
    if "classes" not in found:
        return ""
    true, named = (np.array(found["classes"][key]) for key in ("true", "predicted"))
    if not (lost := (true >= _FEWEST_TO_NEGLECT) & (named < _NEGLECT * true)).any():
        return ""
    names = listed([shortened(label, 40) for label in head.classes[lost]])
    remedy = "Balanced training would name rare classes more often."
    if isinstance(head, Probabilities):
        remedy = "Use the probabilities, or balanced training."
        if len(true) == 2:
            remedy = "Choose a threshold on its probability (predict --threshold)."
    return (
        f"By default the model {'hardly ever' if named[lost].any() else 'never'} predicts {names}, "
        f"which {percent(true[lost].sum() / named.sum())} of the {rows} are. {remedy}"
    )


@dataclass
class Findings:
    """What some rows have shown of a model, for one target."""

    head: Any
    scores: Scores
    diagnostics: Diagnostics
    rows: int
    facts: Mapping[str, Any]  # the model's
    held_out: bool  # whether the rows are those that training held out

    @classmethod
    def of_fit(cls, head: Head, facts: Mapping[str, Any]) -> Findings:
        found, rows = facts.get("diagnostics", {}), facts.get("validation_rows", 0)
        return cls(head, facts.get("scores", {}), found, rows, facts, True)

    @property
    def positive(self) -> Any:
        return self.head.classes.tolist()[self.head.positive]

    @property
    def _auc(self) -> float | None:
        auc = self.scores.get("roc_auc", [np.nan])[0]
        return None if np.isnan(auc) else auc

    def _losses(self) -> tuple[str, float, float]:
        """The name of what the model should lower, its figure, and that of guessing."""
        name = self.head.loss_name
        if name in self.scores and not is_reweighted(self.facts):
            return measure_name(name), *self.scores[name]
        # A balanced model's loss on real rows is high by design.
        own, guess = self.scores.get("balanced_accuracy", (np.nan, np.nan))
        return "balanced error rate", 1 - own, 1 - guess

    def _shortfall(self) -> str:
        """That the model is no use, if so. On a few rows, luck alone gains something."""
        if (auc := self._auc) is not None:
            sizes = np.maximum(self.diagnostics.get("classes", {}).get("true", [np.inf]), 1)
            if auc >= max(_LEAST_AUC, 0.5 + 2 * np.sqrt((1 / sizes).sum() / 12)):
                return ""
            better, figures = auc > 0.5, f"its ROC AUC is {auc:.3f}, against 0.5"
        else:
            name, own, guess = self._losses()
            if not (guess > 0 and 1 - own / guess < _LEAST_GAIN + 1 / (self.rows or np.inf)):
                return ""
            better, figures = own < guess, f"its {name} is {number(own)}, against {number(guess)}"
        if better and 0 < self.rows < _FEW_ROWS:
            rows = counted(self.rows, "row")
            return f"The model barely beats guessing, as far as {rows} can show: {figures}."
        return f"The model {'barely beats' if better else 'does not beat'} guessing: {figures}."

    @property
    def warnings(self) -> list[str]:
        rows = "held-out rows" if self.held_out else "rows"
        # No threshold helps a model that cannot rank.
        if shortfall := self._shortfall():
            return [shortfall]
        told = [neglect_warning(self.head, self.diagnostics, rows)]
        name, own, guess = self._losses()
        if self._auc and not is_reweighted(self.facts) and own > (1 + _LEAST_GAIN) * guess:
            told.append(
                f"The model ranks the {rows} better than chance, but its probabilities are worse "
                f"than guessing: its {name} is {number(own)}, against {number(guess)}."
            )
        return list(filter(None, told))

    @property
    def notes(self) -> list[str]:
        return list(filter(None, [balanced_note(self.head, self.facts)]))

    def verdict(self, segments: Sequence[Segment] = ()) -> dict[str, str]:
        """A short paragraph under each of a few headings."""
        if not self.scores:
            return {
                "How good": "There were too few rows to hold any out, so there is no score.",
                "What next": "Evaluate the model on rows that it has not seen.",
            }
        parts = {
            "How good": self._quality(),
            "For which rows": self._scope(segments),
            "What next": self._advice(),
        }
        return {heading: " ".join(filter(None, told)) for heading, told in parts.items()}

    def _quality(self) -> list[str]:
        if shortfall := self._shortfall():
            # A noisy target, such as claims, can leave single rows unknown and still sort them.
            fifths = self.diagnostics.get("intervals", {}).get("by_prediction", [])
            means = [part["true"] for part in fifths]
            if means and means == sorted(set(means)):
                return [
                    shortfall,
                    f"Still, true values average {number(means[-1], 3)} in the fifth of the rows "
                    f"that it predicts highest, and {number(means[0], 3)} in the lowest.",
                ]
            return [shortfall]
        if (auc := self._auc) is not None:
            name = class_name(self.positive)
            return [
                f"Given one row that is {name} and one that is not, the model ranks the right one "
                f"higher {percent(auc)} of the time, where guessing gets 50%."
            ] + [
                f"The tenth of the rows that it ranks highest holds {row['recall']:.0%} of those "
                f"that are {name}."
                for row in self.diagnostics.get("lift", [])
                if row["top"] == 0.1
            ]
        score, by_guessing = self.scores.get(self.head.score_name, (np.nan, np.nan))
        if np.isnan(by_guessing) and not np.isnan(score):  # an early file may lack the baseline
            return [f"The model's {measure_name(self.head.score_name)} is {score:.3f}."]
        name, own, guess = self._losses()
        told = []
        if "accuracy" in self.scores:
            right, by_guess = map(percent, self.scores["accuracy"])
            told.append(f"The model is right for {right} of rows, and guessing for {by_guess}.")
        if guess > 0:
            whose = "Its" if told else "The model's"
            told.append(
                f"{whose} {name} is {number(own)}, which is "
                f"{1 - own / guess:.0%} less than the {number(guess)} of {guessing(self.head)}."
            )
        if "mae" in self.scores and self.head.loss_name != "mae":
            told.append(f"On average a prediction is off by {number(self.scores['mae'][0], 3)}.")
        return told

    def _scope(self, segments: Sequence[Segment]) -> list[str]:
        time, source = self.facts.get("time_column"), counted(self.rows, "row")
        if not self.held_out:
            told = [f"This is measured on the {source} given, and holds for rows like them."]
        elif time:
            told = [
                f"This is the score for later rows: it comes from stretches of time (by {time!r}) "
                "that the networks never saw. It holds while the future is like the past."
            ]
        else:
            told = [
                f"This comes from {source if self.rows else 'rows'} that were held out, and holds "
                "for new rows like those of training."
            ]
        told.append("So few rows give only a rough score." * (0 < self.rows < _FEW_ROWS))
        weakest = max(segments, key=lambda segment: segment.ratio, default=None)
        if weakest and weakest.ratio >= _WEAK_SEGMENT:
            told.append(
                f"Errors are largest where {shortened(weakest.column, 40)} is {weakest.name}: the "
                f"{measure_name(self.head.loss_name)} there is {weakest.ratio:.1f} times that of "
                "all rows."
            )
        return told

    def _advice(self) -> list[str]:
        if self._shortfall():
            return [
                "Do not rely on its predictions for single rows. Check the target, and look for "
                "columns that say more about it, or for more rows."
            ]
        told = [*self.warnings, *self.notes]
        if thresholds := self.diagnostics.get("thresholds"):
            best = max(thresholds, key=lambda row: row["f1"])
            told += [
                f"If misses and false alarms matter alike, a threshold of {best['threshold']:g} "
                f"finds {best['recall']:.0%} of the rows that are {class_name(self.positive)}, "
                f"and {best['precision'] or 0:.0%} of those that it flags are right."
            ] * (best["f1"] > 0)
        if intervals := self.diagnostics.get("intervals"):
            least = min(part["coverage"] for part in [intervals, *intervals["by_prediction"]])
            told.append(
                f"Give predictions with their intervals: those at {COVERAGE:.0%} hold "
                f"{intervals['coverage']:.0%} of true values"
                + f", but only {least:.0%} in one fifth of the rows" * (least < _LEAST_COVERAGE)
                + "."
            )
        told.append(
            "Check that the columns it leans on will be known when you predict, and evaluate it "
            "again as new answers come in."
        )
        return told
