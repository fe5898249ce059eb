"""Lets the held-out rows choose the recipes, and how much to spend on each.

Cheap pilots of a few recipes train on the same folds, and lead on to tighter or looser ones. If the
loosest is clearly best, the table repays training, and a much larger recipe follows. Then each team
with a share of the blend gains members for as long as they are worth their cost. Cost is counted in
arithmetic, so the choices depend on the seed and the data alone, unless there is a time limit.
"""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.backends.cpu.runtime.jit import clock
from rosenblatt.backends.cpu.runtime.threads import parallel_map
from rosenblatt.training import linear
from rosenblatt.training.recipe import LOOSE, MEDIUM, TIGHT, TIGHTER, Settings, effective_rows
from rosenblatt.training.setup import FOLDS
from rosenblatt.training.sources import Source
from rosenblatt.training.teams import Team, comparable, shares_of, train

SECOND = 6e10  # multiply-adds, of which two cores do about this many in a second


class Effort(NamedTuple):
    tighter: tuple[Settings, ...]  # pilots that may follow the first two
    looser: tuple[Settings, ...]  # if one of these leads, the table repays more training
    larger: int  # how many larger recipes then share the budget
    budget: float  # against the default's
    least_gain: float  # the share of the loss that a second's work on more members must save
    fewest_folds: int


_LOOSE_RELU = replace(LOOSE, activation="relu")
EFFORTS = {
    "fast": Effort((), (), 1, 0.2, 0.1, 1),
    "default": Effort((TIGHTER,), (LOOSE,), 1, 1.0, 0.002, 2),
    "best": Effort(
        (TIGHTER, replace(TIGHT, activation="silu").longer(3)),
        (LOOSE, _LOOSE_RELU.longer(2), LOOSE.longer(3)),
        2,
        6.0,
        0.0002,
        4,
    ),
}
_LEAST_SECONDS, _SIZE_A_SECOND = 0.6, 42_000  # the default budget
_CATEGORY_COLUMNS = 4  # that a category is worth, beyond its own
_EVIDENCE = 1200  # held-out rows, or ten times those outside the commonest class, to compare on
_PILOTS_SHARE = 0.45  # of the budget, at most, unless one fold takes more
_CLEAR_GAIN = 0.08  # of the loss, by which a loose pilot must lead to get all the budget
# Held-out stretches lie between known ones, so their eras tell more than those of later rows will.
_ERA_GAIN = 0.015
_PREDICTION_COST = 0.075  # seconds of work that a pair of members counts for, beyond its training
_FEW_STEPS, _NARROWEST = 100, 8  # that a time limit must allow; units, or rows in a batch
_NEGLIGIBLE = 0.0007  # of the loss, which half a team's time in prediction is worth


class Race:
    """``run`` adds to ``teams``, which are fit to be assembled after an interruption too."""

    def __init__(self, source: Source, teams: list[Team], report: Callable[[float], None]) -> None:
        self.source, self.teams, self._report = source, teams, report
        self.setup = setup = source.setup
        self.options, self.effort = setup.options, EFFORTS[setup.options.effort]
        # What there is to learn grows with the rows, and more slowly with the columns and classes.
        columns = setup.encoding.width + _CATEGORY_COLUMNS * len(setup.encoding.levels)
        outputs = setup.head.n_outputs - (setup.head.classes is not None)
        size = effective_rows(setup.total_rows) * columns**0.5 * outputs**0.67
        self.budget = self.effort.budget * SECOND * (_LEAST_SECONDS + size / _SIZE_A_SECOND)
        self._progress: dict[int, float] = {}  # the work done in each job
        self._inputs: dict[str, Any] = {}  # those that have proved their worth
        self._jobs, self._began = 0, clock()
        self._stop = threading.Event()

    @property
    def _spent(self) -> float:
        return math.fsum(list(self._progress.values()))

    def _pair_work(self, settings: Settings) -> float:
        return 2 * settings.work(
            self.setup.encoding, self.setup.head.n_outputs, self.setup.total_rows
        )

    def _team(self, settings: Settings) -> Team:
        settings = self._narrowed(settings)
        self.teams.append(Team(replace(settings, **self._inputs, **self.options.overrides)))
        return self.teams[-1]

    def _narrowed(self, settings: Settings) -> Settings:
        """So that a time limit leaves room for enough steps, which take long on a wide table."""
        if self.options.deadline is None:
            return settings
        work = self.options.seconds_left() * SECOND * self.source.threads / 2
        for size in ("width", "batch"):
            while (now := getattr(settings, size)) > _NARROWEST and (
                _FEW_STEPS * self._pair_work(settings)
                > work * settings.steps(self.setup.total_rows)
            ):
                settings = replace(settings, **{size: max(now // 2, _NARROWEST)})
        return settings

    def _left(self) -> float:
        """The work that the budget, and the clock at the pace so far, still allow."""
        return min(self.budget - self._spent, self._time_left())

    def _time_left(self) -> float:
        if self.options.deadline is None or not self._spent:
            return np.inf
        now = clock()
        return 0.9 * (self.options.deadline - now) * self._spent / max(now - self._began, 1e-9)

    def _train(self, wanted: list[tuple[Team, int]]) -> None:
        """Bring each team up to so many members."""
        jobs = [(t, n, self._jobs + at) for at, (t, n) in enumerate(wanted) if n > len(t.members)]
        self._jobs += len(wanted)
        apart = (
            self.source.shared and self.options.deadline is None and self.options.device == "cpu"
        )
        learners = max([n - len(team.members) for team, n, _ in jobs], default=1)
        at_once = max(1, min(len(jobs), self.source.threads // learners)) if apart else 1

        def run(job: tuple[Team, int, int]) -> None:
            team, size, number = job
            folds = [member // 2 for member in range(len(team.members), size)]
            work = self._pair_work(team.settings) * len(folds) / 2
            if work > 2 * self._time_left():
                return

            def advance(progress: float) -> None:
                if self._stop.is_set():
                    raise KeyboardInterrupt
                self._progress[number] = work * progress
                self._report(min(self._spent / self.budget, 0.95))

            rng = np.random.default_rng([self.options.seed, 1, number])
            try:
                train(self.source, team, folds, rng, self.source.threads // at_once, advance)
            except KeyboardInterrupt:
                self._stop.set()
                raise

        parallel_map(run, jobs, at_once)
        self.teams[:] = [team for team in self.teams if team.members]

    def _pilot_folds(self) -> int:
        setup = self.setup
        rows = len(setup.y)
        if setup.head.classes is not None:
            rows = min(rows, 10 * (rows - int(np.bincount(setup.y).max())))
        work = sum(
            self._pair_work(replace(s, **self.options.overrides))
            for s in (MEDIUM, TIGHT, *self.effort.looser)
        )
        wanted = 1 if setup.has_validation_rows else -(-_EVIDENCE * FOLDS // max(rows, 1))
        return int(
            max(
                1 + bool(setup.inputs.timeline),
                min(wanted, FOLDS, _PILOTS_SHARE * self.budget // work),
            )
        )

    def _lead(self, team: Team, others: list[Team]) -> tuple[float, float]:
        """The share of the loss by which a team beats the best of the others, and its error."""
        teams = [one for one in (team, *others) if one.members]  # a time limit may leave some out
        each = comparable(self.setup, teams, planned=8) if team.members else []
        if len(each) < 2:
            return 0.0, np.inf
        own, *theirs = (one.row_losses()[1] for one in each)
        lead, unit = min(theirs, key=np.mean) - own, max(own.mean(), 1e-12)
        return lead.mean() / unit, lead.std() / len(lead) ** 0.5 / unit

    def _pilot(self, recipes: Sequence[Settings], members: int) -> list[Team]:
        teams = list(map(self._team, recipes))
        self._train([(team, min(members, self.options.members or members)) for team in teams])
        return teams

    def _for_head(self, loose: Sequence[Settings]) -> list[Settings]:
        """SiLU suits classes, and ReLU the steps in a quantity, so there the two change places."""
        swap = {"silu": "relu", "relu": "silu"} if self.setup.head.classes is None else {}
        return [replace(one, activation=swap.get(one.activation, one.activation)) for one in loose]

    def run(self) -> None:
        members, effort = 2 * self._pilot_folds(), self.effort
        tight, medium = self._pilot([TIGHT, MEDIUM], members)  # a time limit may allow only one
        # Go on in whichever direction the loss does not clearly rise.
        lead, error = self._lead(tight, [medium])
        looser = self._for_head(effort.looser * bool(lead < error))
        further = [*effort.tighter * bool(lead > -error), *looser]
        if self.setup.inputs.has_pairs:
            medium = self._try_inputs(medium, members, 0.0, pairs=True)
        if self.setup.inputs.timeline:
            medium = self._try_inputs(medium, members, _ERA_GAIN, eras=True)
        if self._inputs:
            further.insert(0, TIGHT)
        teams = self._pilot(further, members)
        self._scale_up(teams[-len(looser) :] if looser else [medium])
        if self.options.members:
            self.teams[:] = [self.teams[int(shares_of(self.setup, self.teams).argmax())]]
            self._train([(self.teams[0], self.options.members)])
        else:
            self._add_members()
            self._halve_quiet_teams()
        if linear.is_affordable(self.setup) and comparable(self.setup, self.teams):
            used = range(max(team.members[-1].fold for team in self.teams) + 1)
            self.teams.append(self.source.on_sample(partial(linear.linear_team, folds=used)))
        self._report(1.0)

    def _try_inputs(self, medium: Team, members: int, least: float, **inputs: Any) -> Team:
        """Later recipes get these inputs too, if they save the ``least`` share of the loss."""
        [other] = self._pilot([replace(MEDIUM, **inputs)], members)
        lead = self._lead(other, [medium])[0]
        if lead > least:
            self._inputs |= inputs
            return other
        self.teams[:] = [team for team in self.teams if team is not other]
        return medium

    def _scale_up(self, loose: list[Team]) -> None:
        others = [team for team in self.teams if not any(team is one for one in loose)]
        lead, error = max(self._lead(team, others) for team in loose)
        folds = self.effort.fewest_folds
        bases = self._for_head([LOOSE, _LOOSE_RELU][: self.effort.larger])
        bases = [replace(base, **self.options.overrides) for base in bases]
        work = min((lead - error / 2) / _CLEAR_GAIN, 1.0) * self._left() / folds / len(bases)
        if lead > 0 and work > 1.5 * self._pair_work(loose[-1].settings):
            widen = "width" not in self.options.overrides
            larger = [b.larger(work / self._pair_work(b), self._pair_work, widen) for b in bases]
            self._pilot(larger, 2 * folds)

    def _add_members(self) -> None:
        """A team's own noise costs its share squared, over its size. Cut that, cheapest first."""
        shares = shares_of(self.setup, self.teams)
        self.teams[:], shares = (
            [t for t, s in zip(self.teams, shares, strict=True) if s],
            shares[shares > 0],
        )
        each = comparable(self.setup, self.teams, planned=8)
        noise = shares**2 * ([one.member_noise() for one in each] or 0.1)
        work = np.array([self._pair_work(team.settings) for team in self.teams])
        sizes = np.array([len(team.members) for team in self.teams])
        # The first fold of a table in time has the latest rows, which most members should learn.
        folds = self.effort.fewest_folds * (1 + bool(self.setup.inputs.timeline))
        wanted = np.maximum(sizes, 2 * folds)
        left = self._left() - work @ (wanted - sizes) / 2
        while True:
            gains = noise * (1 / wanted - 1 / (wanted + 2))
            gains -= _PREDICTION_COST * self.effort.least_gain
            worth = np.where((wanted < 2 * FOLDS) & (work <= left), gains / work * SECOND, 0.0)
            if worth.max() < self.effort.least_gain:
                break
            wanted[worth.argmax()] += 2
            left -= work[worth.argmax()]
        self._train(list(zip(self.teams, wanted.tolist(), strict=True)))

    def _halve_quiet_teams(self) -> None:
        """Where the two members of a fold nearly agree, one is enough to predict with."""
        most = min(_NEGLIGIBLE, self.effort.least_gain)
        if self.setup.has_validation_rows:  # their score is measured on every member
            return
        each, shares = comparable(self.setup, self.teams), shares_of(self.setup, self.teams)
        for team, one, share in zip(self.teams, each, shares, strict=False):
            size = len(team.members)
            team.halved = bool(size >= 4 and share**2 * one.member_noise() / size < most)
