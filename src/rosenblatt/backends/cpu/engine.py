"""Trains networks with the compiled kernels."""

import math
from collections.abc import Sequence
from time import perf_counter

import numpy as np

from rosenblatt.backends.cpu.plan import Step, useful_threads
from rosenblatt.backends.cpu.predictor import Compressed, Predictor, point_at
from rosenblatt.backends.cpu.runtime.fusion import Fusion
from rosenblatt.backends.cpu.runtime.memory import blank, place
from rosenblatt.backends.cpu.runtime.program import Program
from rosenblatt.backends.cpu.runtime.threads import parallel_map
from rosenblatt.backends.cpu.runtime.tuner import ThreadTuner
from rosenblatt.maths.optimisers import OPTIMISERS
from rosenblatt.model.learning import Learner, Recipe, Rows

_TRIAL_STEPS = 120  # with work for one thread in each: a few milliseconds in all
_FUSED_ROWS = 128  # in a shorter run, Python takes most of the time
_FUSED_STEPS = 20_000  # a shorter fit does not repay even looking its shape up


class Stepper:
    """One learner's compiled step. The learner's arrays must be placed; they change in place.

    After a run, ``plan.passes`` holds each layer's numbers for the last batch, or its first slice.
    """

    def __init__(self, learner: Learner, recipe: Recipe, sparse: bool, threads: int = 1) -> None:
        useful = useful_threads(learner.network, recipe.batch_size)
        threads, trial = min(threads, useful), max(2, _TRIAL_STEPS // useful) * recipe.batch_size
        self.plan = Step(learner, recipe, sparse)
        self._tuner = ThreadTuner(threads, trial) if threads > 1 else None
        self._programs: dict[int, Program] = {}
        self._fusions: dict[bool, Fusion] = {}
        self._fuse_at = _FUSED_STEPS if self.plan.fusable and not self._tuner else math.inf

    def _compile(self, threads: int) -> Program:
        plan = self.plan
        program = Program(plan.dtype, plan.phases(threads), plan.batch, threads, plan.losses)
        return self._programs.setdefault(threads, program)

    def _fusion(self, weighted: bool) -> Fusion:
        if weighted not in self._fusions:
            self._fusions[weighted] = Fusion(self._programs[1], weighted)
        return self._fusions[weighted]

    def run(
        self,
        data: Rows,
        order: np.ndarray | None,
        rates: np.ndarray,
        step: int,
        weight_sum: float = 0.0,
    ) -> float:
        """Step once for each batch of ``order``. Returns the batches' losses times their sizes.

        With ``weight_sum``, every batch is divided by that, and the result is the mean loss.
        """
        rows, done, tuner = len(data.y if order is None else order), 0, self._tuner
        x = data.x
        if tuner:  # Ctrl-C between the pieces of the last run may have left some
            self.plan.losses.fill(0.0)
        while True:
            threads, count = tuner.choose(rows - done) if tuner else (1, rows)
            program = self._programs.get(threads) or self._compile(threads)
            job = program.job
            x = point_at(job, x)  # sparse indices are converted once, and kept alive
            job.y, job.rates, job.step, job.weight_sum = id(data.y), id(rates), step, weight_sum
            job.weight = 0 if data.weight is None else id(data.weight)
            job.order, job.stop = 0 if order is None else id(order), rows
            if not tuner:
                if rows >= _FUSED_ROWS and step + len(rates) >= self._fuse_at and not weight_sum:
                    self._fusion(data.weight is not None).run()
                else:
                    program.run()
                return job.loss
            job.done, job.left, started = done, rows - done - count, perf_counter()
            program.run()
            tuner.record(threads, count, perf_counter() - started)
            if (done := done + count) == rows:
                return job.loss


class CpuEngine:
    """The CPU's `rosenblatt.backends.Engine`. Learners get a thread each before any gets two."""

    burst_work = 4_000_000_000

    def __init__(
        self, learners: Sequence[Learner], recipe: Recipe, sparse: bool, threads: int
    ) -> None:
        self.recipe, self.threads = recipe, threads
        self._sparse: tuple[object, Compressed] | None = None
        self._learners = [self._placed(learner) for learner in learners]
        each = max(1, threads // len(learners))
        self.steppers = [Stepper(learner, recipe, sparse, each) for learner in self._learners]
        self._predictors = [Predictor([learner.network]) for learner in self._learners]

    def _placed(self, learner: Learner) -> Learner:
        count = OPTIMISERS[self.recipe.optimiser].moments
        moments = [place(m) for m in learner.moments] or [
            blank(learner.network) for _ in range(count)
        ]
        return Learner(place(learner.network), moments, learner.seed)

    def learners(self) -> list[Learner]:
        return self._learners

    def run(
        self, data: Rows, orders: Sequence[np.ndarray], rates: np.ndarray, step: int
    ) -> list[float]:
        if not isinstance(data.x, np.ndarray):  # convert the indices once, not for every burst
            if self._sparse is None or self._sparse[0] is not data.x:
                self._sparse = data.x, Compressed.of(data.x)
            data = data._replace(x=self._sparse[1])
        pairs = list(zip(self.steppers, orders, strict=True))
        return parallel_map(
            lambda pair: pair[0].run(data, pair[1], rates, step), pairs, self.threads
        )

    def predict(self, data: Rows, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
        def predict(pair: tuple[Predictor, np.ndarray]) -> np.ndarray:
            predictor, chosen = pair
            out = np.empty((len(chosen), predictor.columns), predictor.dtype)
            predictor.fill(out, data.x, chosen)
            return out

        return parallel_map(predict, list(zip(self._predictors, rows, strict=True)), self.threads)

    def gradient(self, data: Rows) -> tuple[float, dict[str, np.ndarray]]:
        sums = self._learners[0].moments[0].parameters()
        for array in sums.values():
            array.fill(0.0)
        total = len(data.y) if data.weight is None else float(data.weight.sum(dtype=np.float64))
        rates = np.zeros((-(-len(data.y) // self.recipe.batch_size), 2))
        return self.steppers[0].run(data, None, rates, 0, total), sums
