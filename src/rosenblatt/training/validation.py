"""What held-out predictions say of the whole ensemble: its scores, calibration and errors.

A held-out row is new to only a few members, while users get the mean of them all. The members'
own noise falls as 1/members, so a figure is measured for those few and for each half of them, and
extrapolated in 1/members to the ensemble's size.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.maths import metrics
from rosenblatt.maths.heads import Head, Outcomes, Probabilities, average

_DOUBT = 2.0  # standard errors
_CANDIDATE_SHARES = 200


def clearly_worse(change: np.ndarray) -> bool:
    """Whether both kinds of `HeldOut.row_losses` have risen by more than chance explains.

    Two unsettled members can err in opposite ways on every row, and extrapolating that flatters
    the ensemble by more than any standard error over rows shows. So the measured loss must agree.
    """
    return bool((change.mean(axis=1) > _DOUBT * change.std(axis=1) / change.shape[1] ** 0.5).all())


class HeldOut(NamedTuple):
    head: Head
    outputs: np.ndarray  # (3, rows, outputs): the mean of a row's members, and of each half of them
    y: np.ndarray
    weight: np.ndarray
    unused: float  # the share of the ensemble's members that a row's outputs lack

    def extrapolated(self, figure: Callable[[np.ndarray], Any]) -> tuple[Any, Any]:
        """A figure of the outputs, as measured and as the whole ensemble should have it."""
        together = figure(self.outputs[0])
        if not self.unused:
            return together, together
        halved = (figure(self.outputs[1]) + figure(self.outputs[2])) / 2
        return together, together + (together - halved) * self.unused

    def _outcomes(self, outputs: np.ndarray, calibrate: bool = True) -> Outcomes:
        head = self.head.calibrated(outputs, self.y, self.weight) if calibrate else self.head
        return head.outcomes(head.read(outputs), self.y, self.weight)

    def calibrated_head(self) -> Head:
        if not isinstance(head := self.head, Probabilities):
            return head
        _, logarithm = self.extrapolated(
            lambda p: np.log(head.calibrated(p, self.y, self.weight).inverse_temperature)
        )
        return replace(head, inverse_temperature=float(np.exp(logarithm).clip(0.3, 3.0)))

    def row_losses(self) -> np.ndarray:
        """Weighted, (2, rows): as measured, and extrapolated."""
        both = self.extrapolated(lambda p: self.head.row_losses(self._outcomes(p).scored, self.y))
        return np.stack(both) * (self.weight / self.weight.mean())

    def scores(self, guess: Any, calibrate: bool = True) -> metrics.Scores:
        """On a few rows extrapolation is noisy, so it may halve a loss at most."""
        baseline = self.head.baseline(self.y, self.weight, guess)
        measured, whole = self.extrapolated(
            lambda p: np.array([*self.head.measures(self._outcomes(p, calibrate)).values()])
        )
        is_loss = [name in metrics.LOWER_IS_BETTER for name in baseline]
        values = np.where(is_loss, np.maximum(whole, measured / 2), np.minimum(whole, 1.0))
        return dict(
            zip(baseline, zip(values.tolist(), baseline.values(), strict=True), strict=True)
        )

    def residuals(self, most: int) -> np.ndarray:
        """Up to ``most`` sorted absolute errors, as the ensemble would have them, by target."""

        def errors(outputs: np.ndarray) -> np.ndarray:
            return np.abs(self.head.read(outputs) - self.y)

        # The squared mean error falls with the members as a variance does, but minds outliers less.
        measured, whole = self.extrapolated(lambda p: metrics.mean(errors(p), self.weight) ** 2)
        count, found = min(most, len(self.y)), errors(self.outputs[0])
        ranks, weights = (np.arange(count) + 0.5) / count, self.weight
        ranked = np.quantile(found, ranks, axis=0, method="inverted_cdf", weights=weights)
        return ranked * np.sqrt(np.maximum(whole / (measured + 1e-300), 1 - self.unused))


def blend(teams: Sequence[HeldOut]) -> np.ndarray:
    """Each team's share of the ensemble, from its outputs for the same rows.

    Candidates are averaged by their likelihood: on a few rows, the single best is mostly noise.
    """
    head, _, y, weight, _ = teams[0]
    drawn = np.random.default_rng(0).dirichlet(np.full(len(teams), 0.5), _CANDIDATE_SHARES)
    candidates = np.vstack([np.eye(len(teams)), drawn])
    scored = np.array([team._outcomes(team.outputs[0]).scored for team in teams])
    losses = [
        metrics.mean(head.row_losses(np.einsum("t,t...->...", shares, scored), y), weight)
        for shares in candidates
    ]
    surprise = len(y) * head.surprise(np.array(losses))
    likelihood = np.exp(surprise.min() - surprise)
    return likelihood @ candidates / likelihood.sum()


def mixed(teams: Sequence[HeldOut], shares: np.ndarray) -> HeldOut:
    parts = np.stack([team.outputs for team in teams], axis=2)
    outputs = np.array([average(part, shares) for part in parts])
    return teams[0]._replace(outputs=outputs, unused=max(team.unused for team in teams))
