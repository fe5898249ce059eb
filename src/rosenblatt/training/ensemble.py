"""Fits the ensemble of a table model, from extracted features to a calibrated `TableModel`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.backends import Engine, make_engine
from rosenblatt.model.learning import Learner, Recipe, Rows
from rosenblatt.model.network import Network
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import TableModel
from rosenblatt.tables.encoding import embedding_encoding, encode
from rosenblatt.training import holdout, linear
from rosenblatt.training.calibration import HeldOut, clearly_worse
from rosenblatt.training.loop import Block, Loop
from rosenblatt.training.pace import Pace
from rosenblatt.training.recipe import choose_settings, initial_network
from rosenblatt.training.relevance import relevance
from rosenblatt.training.targets import choose_targets

_ROUNDS = 12  # times that the held-out rows are judged
_MOST_KEPT_RESIDUALS = 20_000


class Examples(NamedTuple):
    features: np.ndarray  # from an `Extractor`
    y: np.ndarray  # class indices, or float64 (rows, targets)
    weight: np.ndarray | None = None  # positive


@dataclass
class Options:
    effort: str = "default"
    overrides: dict[str, Any] = field(default_factory=dict)  # of the recipe's `Settings`
    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    deadline: float | None = None  # by `rosenblatt.backends.cpu.jit.clock`
    report: Callable[[float], None] = lambda progress: None


class Shuffler:
    """Deals out some rows for ever, in a new order on each pass."""

    def __init__(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        self._rows, self._rng, self._left = rows, rng, rows[:0]

    def take(self, count: int) -> np.ndarray:
        parts = [self._left]
        if len(self._left) < count:
            passes = -(-(count - len(self._left)) // len(self._rows))
            parts.append(self._rng.permuted(np.tile(self._rows, (passes, 1)), axis=1).ravel())
        dealt = np.concatenate(parts) if len(parts) > 1 else self._left
        self._left = dealt[count:]
        return dealt[:count]


class EnsembleFit:
    """Call ``run``, then ``model``, which also works after an interruption.

    ``examples`` settle the encoding and the hold-out. Where they are only a sample of
    ``total_rows`` rows, a subclass supplies the training rows through ``blocks``.
    """

    def __init__(
        self,
        schema: Schema,
        examples: Examples,
        classes: np.ndarray | None,
        options: Options,
        groups: np.ndarray | None = None,
        validation: Examples | None = None,
        total_rows: int | None = None,
    ) -> None:
        self.schema, self.classes, self.options = schema, classes, options
        rows, classify = len(examples.y), classes is not None
        self.targets = choose_targets(examples.y, 0 if classes is None else len(classes))
        shares = np.bincount(examples.y) / rows if classify else None
        chosen = choose_settings(options.effort, total_rows or rows, len(schema.features), shares)
        chosen = replace(chosen, linear=chosen.linear and options.deadline is None)
        self.settings = settings = replace(chosen, **options.overrides)
        self.encoding = embedding_encoding(
            schema, examples.features, settings.knots, settings.bound
        )
        self.rng = np.random.default_rng(options.seed)
        self.data = self.judged = self.rows(examples)
        if validation is None:
            strata = self.data.y if classify else None
            self.held = holdout.ring(
                rows, settings.members, settings.held_share, self.rng, strata, groups
            )
        else:
            self.judged = self.rows(validation)
            self.held = holdout.shared(np.arange(len(validation.y)), settings.members)
        self._held_rows = [self.held.held_by(member) for member in range(settings.members)]
        # For each member, the rows of ``examples`` that it never trains on.
        self.unseen = [held if validation is None else held[:0] for held in self._held_rows]
        self._shufflers = [
            Shuffler(np.delete(np.arange(rows), unseen), rng)
            for unseen, rng in zip(self.unseen, self.rng.spawn(settings.members), strict=True)
        ]
        self._kept: list[Network] = []
        self._shares = np.full(settings.members, 1 / settings.members)
        self._verdict: HeldOut | None = None
        self._best: np.ndarray | None = None  # the held-out rows' losses in the best round
        self._curves: dict[str, list[float]] = {"epochs": [], "training": [], "held_out": []}
        self._rows_per_epoch = total_rows or rows

    def rows(self, examples: Examples) -> Rows:
        weight = examples.weight
        weight = None if weight is None else (weight / weight.mean()).astype(np.float32)
        return Rows(
            encode(self.encoding, examples.features), self.targets.encode(examples.y), weight
        )

    def blocks(self, steps: int) -> Iterable[Block]:
        """The next ``steps`` batches of every member."""
        batch = self.settings.batch_size
        for done in range(0, steps, 2000):  # bounds the memory that the orders take
            count = min(2000, steps - done) * batch
            yield Block(self.data, [shuffler.take(count) for shuffler in self._shufflers])

    def engine(self, learners: list[Learner], recipe: Recipe) -> Engine:
        return make_engine(self.options.device, learners, recipe, False, self.options.threads)

    def _learners(self) -> list[Learner]:
        if self.classes is None:
            start, link = np.zeros(self.data.y.shape[1]), "identity"
        else:
            counts = np.bincount(self.data.y, self.data.weight, len(self.classes)) + 0.5
            start, link = np.log(counts / counts.sum()), "softmax"
        shape, learners = (self.settings, self.schema, self.encoding), []
        guesses = np.ones((self.settings.members, self.encoding.width))
        if self.settings.focus:
            guesses = relevance(self.encoding, self.data, self.unseen)
        for guess, rng in zip(guesses, self.rng.spawn(len(guesses)), strict=True):
            network = initial_network(*shape, guess, start, link, rng)
            learners.append(Learner(network, seed=int(rng.integers(2**30))))
        return learners

    def run(self) -> None:
        settings, learners = self.settings, self._learners()
        self._kept = [learner.network for learner in learners]
        engine = self.engine(learners, settings.recipe(self.classes is not None))
        loop = Loop(engine)
        pace = Pace(settings.steps, settings.rate, settings.warm_up, self.options.deadline)

        def carry_on() -> bool:
            pace.reach(loop.step)
            self.options.report(pace.progress)
            return pace.progress < goal

        for goal in np.arange(1, _ROUNDS + 1) / _ROUNDS:
            if pace.progress < goal:
                losses = loop.epoch(self.blocks(pace.steps_until(goal)), pace.rates, carry_on)
                self._judge(engine, float(losses.mean()), loop.step)
        if settings.linear and self._rows_per_epoch == len(self.data.y):
            self._add_linear_member()

    def _add_linear_member(self) -> None:
        levels = tuple(self.schema.features[index].levels for index in self.encoding.categories)
        rows, outputs = len(self.data.y), self._kept[0].n_outputs
        if self._verdict is None or self.judged is not self.data:
            return
        if linear.is_affordable(rows, self.encoding.width + sum(levels), outputs):
            member = linear.LinearMember(self.encoding, levels, self.data, outputs)
            network, out_of_fold = member.fit(self.held, self._verdict)
            share, self._verdict = linear.blend(self._verdict, out_of_fold)
            self._kept, self._shares = (
                [*self._kept, network],
                np.append(self._shares * (1 - share), share),
            )

    def _held_out(self, engine: Engine) -> HeldOut | None:
        if not len(rows := self.held.rows):
            return None
        outputs = self.held.arrange(engine.predict(self.judged, self._held_rows))
        weight = np.ones(len(rows)) if self.judged.weight is None else self.judged.weight[rows]
        weight = weight / weight.mean(dtype=np.float64)
        return HeldOut(outputs, self.judged.y[rows], weight, self.settings.members)

    def _judge(self, engine: Engine, training_loss: float, step: int) -> None:
        """Keep the members as they are now, unless they were clearly better before."""
        if not np.isfinite(training_loss):
            raise ValueError("Training diverged. Try a smaller width or depth.")
        verdict, loss, worse = self._held_out(engine), np.nan, False
        if verdict is not None:
            by_row = verdict.row_losses()
            change = by_row - (by_row if self._best is None else self._best)
            worse = clearly_worse(change)
            loss = max(float(by_row[1].mean()), 0.0)
            if change.mean() <= 0:
                self._best = by_row
        if not worse:
            self._kept, self._verdict = [one.network.copy() for one in engine.learners()], verdict
        if self.classes is None:  # from mean squares in standard units to RMSE
            unit = float(np.mean(self.targets.spread**2))
            training_loss, loss = (2 * training_loss * unit) ** 0.5, (loss * unit) ** 0.5
        epochs = step * self.settings.batch_size / self._rows_per_epoch
        for curve, value in zip(self._curves.values(), (epochs, training_loss, loss), strict=True):
            curve.append(value)

    def model(self) -> TableModel:
        networks = [replace(n, embedding=n.embedding and n.embedding.frozen()) for n in self._kept]
        encoding = self.encoding
        if len(networks) > self.settings.members:
            encoding, networks = linear.reach_out(encoding, networks, self._shares[-1])
        facts = {"validation_score": np.nan, "validation_loss": np.nan, "curves": self._curves}
        model = TableModel(self.schema, encoding, networks, self.classes, facts=facts)
        model.target_centre, model.target_spread = self.targets.centre, self.targets.spread
        model.shares = self._shares
        if (verdict := self._verdict) is None:
            return model
        facts.update(validation_score=verdict.score(), validation_rows=len(verdict.y))
        if self.classes is not None:
            model.sharpness = verdict.sharpness()
            facts["validation_loss"] = verdict.log_loss()
            return model
        facts["validation_loss"] = float(np.mean(verdict.errors() * self.targets.spread**2) ** 0.5)
        residuals = verdict.residuals() * self.targets.spread
        model.residuals = residuals[::-1][:: -(-len(residuals) // _MOST_KEPT_RESIDUALS)][
            ::-1
        ].copy()
        return model
