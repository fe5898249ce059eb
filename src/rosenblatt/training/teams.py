"""A team is the members of an ensemble that share a recipe. Here they are trained."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from rosenblatt.model.learning import Learner
from rosenblatt.model.network import Network
from rosenblatt.training.holdout import EVERY_FOLD, is_held
from rosenblatt.training.loop import Block, Loop
from rosenblatt.training.pace import Pace
from rosenblatt.training.recipe import Settings, initial_network
from rosenblatt.training.relevance import relevance
from rosenblatt.training.setup import Setup
from rosenblatt.training.sources import Source
from rosenblatt.training.validation import HeldOut, clearly_worse

_ROUNDS = 12  # times that the held-out rows are scored


class Member(NamedTuple):
    network: Network
    fold: int  # that it never trained on
    outputs: np.ndarray  # for the sample's rows in that fold


def held_out(setup: Setup, members: Sequence[Member], size: int = 0) -> HeldOut | None:
    """What some members say of an ensemble of ``size`` such, by default of themselves."""
    given = (setup.folds == EVERY_FOLD).any()
    by_fold: dict[int, list[np.ndarray]] = {}
    for member in members:
        by_fold.setdefault(0 if given else member.fold, []).append(member.outputs)
    parts = [
        [np.mean(some or each, axis=0, dtype=np.float64) for some in (each, each[::2], each[1::2])]
        for each in by_fold.values()
    ]
    rows = np.concatenate([np.flatnonzero(is_held(setup.folds, fold)) for fold in by_fold])
    unused = 1 - max(map(len, by_fold.values())) / (size or len(members))
    outputs, y = np.concatenate(parts, axis=1), setup.tamed(setup.y[rows])
    return HeldOut(setup.head, outputs, y, setup.weight[rows], unused) if len(rows) else None


@dataclass
class Team:
    settings: Settings | None = None  # None for a model that no engine trains
    members: list[Member] = field(default_factory=list)
    final: Network | None = None  # fitted to all the rows, to serve in place of the members
    curves: dict[str, list[float]] = field(default_factory=dict)

    @property
    def networks(self) -> list[Network]:
        return [self.final] if self.final else [member.network.frozen() for member in self.members]


def _first_batches(blocks: Iterator[Block], left: list[Block], rows: int) -> Iterator[Block]:
    """The next ``rows`` of each order. ``left`` keeps the rest of a block for the next call."""
    while rows:
        data, orders = left.pop() if left else next(blocks)
        count = min(rows, len(orders[0]))
        left += [Block(data, [order[count:] for order in orders])] * (count < len(orders[0]))
        rows -= count
        yield Block(data, [order[:count] for order in orders])


def train(
    source: Source,
    team: Team,
    folds: Sequence[int],
    rng: np.random.Generator,
    threads: int,
    report: Callable[[float], None],
) -> None:
    """Add a member for each of ``folds``. After an interruption the team has the best so far."""
    setup, settings, first = source.setup, team.settings, len(team.members)
    assert settings is not None
    guesses = np.ones((len(folds), setup.encoding.width))
    if settings.focus:
        guesses = source.on_sample(partial(relevance, folds=folds))
    logits = setup.head.initial_logits(setup.y, setup.weight)
    learners = [
        Learner(initial_network(settings, setup, guess, logits, own), seed=int(own.integers(2**30)))
        for guess, own in zip(guesses, rng.spawn(len(folds)), strict=True)
    ]
    engine = source.engine(learners, settings.recipe(setup.head), folds, settings.steps, threads)
    loop, blocks, left = Loop(engine), source.blocks(folds, settings.batch_size, rng), []  # type: ignore[var-annotated]
    pace = Pace(settings.steps, settings.rate, settings.warm_up, setup.options.deadline)
    held = [np.flatnonzero(is_held(setup.folds, fold)) for fold in folds]
    curves, best = {"epochs": [], "training": [], "held_out": []}, None  # type: ignore[var-annotated]
    team.curves = team.curves or curves

    def proceed() -> bool:
        pace.reach(loop.step)
        report(pace.progress)
        return pace.progress < goal

    for goal in np.arange(1, _ROUNDS + 1) / _ROUNDS:
        if pace.progress >= goal:
            continue
        batches = _first_batches(blocks, left, pace.steps_until(goal) * settings.batch_size)
        training_loss = float(loop.epoch(batches, pace.rates, proceed).mean())
        if not np.isfinite(training_loss):
            raise ValueError("Training diverged. Try a smaller width or depth.")
        networks = [learner.network for learner in engine.learners()]
        members = list(map(Member, networks, folds, engine.predict(source.data, held)))
        # Keep the members as they are now, unless they were clearly better before.
        worse, loss = False, np.nan
        if validation := held_out(setup, members, settings.members):
            by_row = validation.row_losses()
            change = by_row - (by_row if best is None else best)
            worse, loss = clearly_worse(change), max(float(by_row[1].mean()), 0.0)
            best = by_row if change.mean() <= 0 else best
        if not worse:
            team.members[first:] = [one._replace(network=one.network.copy()) for one in members]
        epochs = loop.step * settings.batch_size / setup.total_rows
        losses = setup.head.reported(training_loss, loss)
        for curve, value in zip(curves.values(), (epochs, *losses), strict=True):
            curve.append(value)
