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
        values = np.where(
            is_loss, np.maximum(whole, measured / 2), np.minimum(whole, (1 + measured) / 2)
        )
        return dict(
            zip(baseline, zip(values.tolist(), baseline.values(), strict=True), strict=True)
        )

    def member_noise(self) -> float:
        """The share of the loss that one member's own noise adds."""
        measured, whole = self.row_losses().mean(axis=1)
        return float(2 * max(measured - whole, 0.0) / max(self.unused * measured, 1e-12))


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
    # Users get all of a team's members, whose own noise averages out further than a pair's.
    noise = [max(-np.diff(team.row_losses().mean(axis=1))[0], 0.0) for team in teams]
    whole = np.maximum(losses - candidates**2 @ noise, np.divide(losses, 2))
    surprise = len(y) * head.surprise(whole)
    likelihood = np.exp(surprise.min() - surprise)
    return likelihood @ candidates / likelihood.sum()


def mixed(teams: Sequence[HeldOut], shares: np.ndarray) -> HeldOut:
    """The halves of a smaller team are drawn towards their mean, since it has less to gain."""
    unused = max(team.unused for team in teams)
    kept = [(team.unused / unused) ** 0.5 if unused else 1.0 for team in teams]
    drawn = [
        t.outputs[0] + k * (t.outputs - t.outputs[0]) for t, k in zip(teams, kept, strict=True)
    ]
    outputs = np.array([average(part, shares) for part in np.stack(drawn, axis=2)])
    return teams[0]._replace(outputs=outputs, unused=unused)
