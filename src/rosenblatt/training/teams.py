"""A team is the members of an ensemble that share a recipe. Here they are trained."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.maths.heads import Probabilities
from rosenblatt.model.layers import offsets
from rosenblatt.model.learning import Learner
from rosenblatt.model.network import Network
from rosenblatt.training.loop import Block, Loop
from rosenblatt.training.monotone import constrain
from rosenblatt.training.pace import Pace
from rosenblatt.training.recipe import Settings, initial_network
from rosenblatt.training.relevance import relevance
from rosenblatt.training.setup import Setup
from rosenblatt.training.sources import Source
from rosenblatt.training.validation import HeldOut, blend, clearly_worse

_ROUNDS = 6  # times that the held-out rows are scored
_PLANNED = 8  # members, for an ensemble whose size is not yet known
_LEAST_SHARE = 0.07  # below which a team adds more to the time of prediction than to its accuracy
_IN_TIME = 0.05  # of an independent row, since the errors within a stretch of time go together
_GATE_FLOOR = 0.003  # of the best column's relevance, so that no column starts out shut


class Member(NamedTuple):
    network: Network
    fold: int  # that it never trained on
    outputs: np.ndarray  # for the sample's rows in that fold


def scored_rows(setup: Setup, folds: Sequence[int]) -> np.ndarray:
    return np.concatenate([setup.held(fold) for fold in folds])


def held_out(setup: Setup, members: Sequence[Member], size: int = 0) -> HeldOut | None:
    """What some members say of an ensemble of ``size`` such, by default of themselves."""
    by_fold: dict[int, list[np.ndarray]] = {}
    given = setup.has_validation_rows
    for member in members:
        by_fold.setdefault(0 if given else member.fold, []).append(member.outputs)
    parts = [
        [np.mean(some or each, axis=0, dtype=np.float64) for some in (each, each[::2], each[1::2])]
        for each in by_fold.values()
    ]
    rows = scored_rows(setup, list(by_fold))
    unused = 1 - max(map(len, by_fold.values())) / (size or len(members))
    outputs, y = np.concatenate(parts, axis=1), setup.tamed(setup.y[rows])
    return HeldOut(setup.head, outputs, y, setup.weight[rows], unused) if len(rows) else None


@dataclass
class Team:
    settings: Any = None  # None for a model that no engine trains
    members: list[Member] = field(default_factory=list)
    final: Network | None = None  # fitted to all the rows, to serve in place of the members
    curves: dict[str, list[float]] = field(default_factory=dict)
    steps_share: float = 0.0  # the most of their planned steps that any members have taken
    halved: bool = False  # whether only one member of each pair serves

    @property
    def serving(self) -> list[Member]:
        return self.members[:: 1 + self.halved]

    @property
    def networks(self) -> list[Network]:
        return [self.final] if self.final else [member.network.frozen() for member in self.serving]


def common_folds(setup: Setup, teams: Sequence[Team]) -> range:
    return range(1 if setup.has_validation_rows else 1 + min(t.members[-1].fold for t in teams))


def comparable(setup: Setup, teams: Sequence[Team], planned: int = 0) -> list[HeldOut]:
    """What each team says of the rows that all of them have held out. Empty if there are none."""
    folds, each = common_folds(setup, teams), []
    for team in teams:
        members = [m for m in team.members if m.fold in folds or setup.has_validation_rows]
        each.append(held_out(setup, members, max(planned, len(team.serving))))
    return [one for one in each if one]


def tempered(setup: Setup, team: Team) -> Team:
    """With its own temperature built in, since a loose recipe is surer than a tight one."""
    validation = held_out(setup, team.members)
    if not validation or not isinstance(head := validation.calibrated_head(), Probabilities):
        return team

    def scaled(network: Network) -> Network:
        (name, last), factor = [*network.layers.items()][-1], np.float32(head.inverse_temperature)
        arrays = {f"{name}.{own}": getattr(last, own) * factor for own in last.PARAMETERS}
        return network.with_parameters(network.parameters() | arrays)

    members = [Member(scaled(m.network), m.fold, head.read(m.outputs)) for m in team.members]
    return replace(team, members=members, final=team.final and scaled(team.final))


def shares_of(setup: Setup, teams: Sequence[Team]) -> np.ndarray:
    """Each team's weight in the ensemble, by its held-out loss; zero for one not worth keeping."""
    each = comparable(setup, teams) if len(teams) > 1 else []
    shares = (
        blend(each, _IN_TIME if setup.inputs.timeline else 1.0) if each else np.ones(len(teams))
    )
    shares[shares < min(_LEAST_SHARE, shares.max())] = 0.0
    return shares / shares.sum()


def new_learner(
    setup: Setup,
    settings: Settings,
    gates: np.ndarray,
    logits: np.ndarray,
    link: str,
    rng: np.random.Generator,
) -> Learner:
    settings = settings.suited(setup.encoding, bool(setup.directions))
    in_batch = 1 - (1 - setup.level_shares) ** settings.batch_size(setup.total_rows)
    rarity = 1 / np.maximum(in_batch, 1 / len(setup.y))
    network = initial_network(settings, setup.encoding, gates, rarity, logits, link, rng)
    return Learner(network, seed=int(rng.integers(2**30)))


def _first_batches(blocks: Iterator[Block], left: list[Block], rows: int) -> Iterator[Block]:
    """The next ``rows`` of each order. ``left`` keeps the rest of a block for the next call."""
    while rows:
        data, orders = left.pop() if left else next(blocks)
        count = min(rows, len(orders[0]))
        left += [Block(data, [order[count:] for order in orders])] * (count < len(orders[0]))
        rows -= count
        yield Block(data, [order[:count] for order in orders])


def _kept(setup: Setup, network: Network) -> Network:
    """A copy in which an unseen level, unless rare ones have taught it, is the others' mean."""
    network = network.copy()
    first: Any = network.first
    vectors, starts = first.vectors.reshape(-1, first.width), offsets(first.levels)
    if len(starts):
        means = np.add.reduceat(vectors * setup.level_shares[:, None], starts)
        untaught = setup.level_shares[starts] == 0
        vectors[starts[untaught]] = means[untaught]
    return network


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
    rows, head = setup.total_rows, setup.head
    gates = np.tile(setup.inputs_shown(settings), (len(folds), 1))
    if settings.focus:
        known = source.on_sample(partial(relevance, folds=folds))
        gates *= (known + _GATE_FLOOR) ** settings.focus
    logits = head.initial_logits(setup.tamed(setup.y), setup.weight)
    learners = [new_learner(setup, settings, own, logits, head.link, rng) for own in gates]
    recipe, steps = settings.recipe(head, rows), settings.steps(rows)
    recipe = constrain(learners, recipe, setup.encoding, setup.directions)
    engine = source.engine(learners, recipe, folds, steps, threads)
    loop = Loop(engine, deadline=setup.options.deadline)
    blocks, left = source.blocks(folds, recipe.batch_size, rng), list[Block]()
    pace = Pace(steps, settings.rate, settings.warm_up, setup.options.deadline)
    held, best = list(map(setup.held, folds)), None
    curves: dict[str, list[float]] = {"epochs": [], "training": [], "held_out": []}
    team.curves = team.curves or curves

    def proceed() -> bool:
        pace.reach(loop.step)
        report(pace.progress)
        return pace.progress < goal

    for goal in (turn / _ROUNDS for turn in range(1, _ROUNDS + 1)):
        if pace.progress >= goal:
            continue
        batches = _first_batches(blocks, left, pace.steps_until(goal) * recipe.batch_size)
        training_loss = float(loop.epoch(batches, pace.rates, proceed).mean())
        if not np.isfinite(training_loss):
            raise ValueError("Training diverged. Try a smaller width or depth.")
        networks = [learner.network for learner in engine.learners()]
        members = list(map(Member, networks, folds, engine.predict(source.data, held), strict=True))
        # Keep the members as they are now, unless they were clearly better before.
        worse, loss = False, np.nan
        if validation := held_out(setup, members, max(_PLANNED, len(members))):
            by_row = validation.row_losses()
            change = by_row - (by_row if best is None else best)
            worse, loss = clearly_worse(change), max(float(by_row[1].mean()), 0.0)
            best = by_row if change.mean() <= 0 else best
        if not worse:
            team.members[first:] = [
                one._replace(network=_kept(setup, one.network)) for one in members
            ]
        team.steps_share = max(team.steps_share, loop.step / steps)
        epochs = loop.step * recipe.batch_size / setup.total_rows
        losses = setup.head.reported(training_loss, loss)
        for curve, value in zip(curves.values(), (epochs, *losses), strict=True):
            curve.append(value)
