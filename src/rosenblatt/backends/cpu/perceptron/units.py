"""A perceptron's weights, laid out for its kernel and trained in calls of bounded length."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.backends.cpu.perceptron.kernels import fingerprint, run_passes
from rosenblatt.backends.cpu.runtime.jit import Call
from rosenblatt.backends.cpu.runtime.memory import padded, round_up
from rosenblatt.backends.cpu.runtime.threads import parallel_map, thread_count

# Units to a group. A group of ten classes costs little more than one of a single class.
_LANES = (1, 4, 8, 16)
# Entries visited in a call, which then takes some tens of milliseconds: Ctrl-C waits for it.
_WORK_A_CALL = 10_000_000
# Entries in a pass, below which a thread costs more to start than it saves.
_WORK_FOR_THREADS = 200_000


class Weights(NamedTuple):
    coef: np.ndarray  # (units, features)
    intercept: np.ndarray  # (units,)


class Course(NamedTuple):
    """Where training stands: the latest weights and, if averaging, their mean over ``steps``."""

    latest: Weights
    mean: Weights | None = None
    steps: int = 0


class Examples(NamedTuple):
    """Rows to learn from."""

    X: Any  # C-contiguous, or CSR with sorted, unique and valid indices
    labels: np.ndarray  # int32 positions among the classes
    order: np.ndarray  # the rows that a pass visits
    row_weights: np.ndarray | None
    class_weights: np.ndarray


@dataclass(frozen=True)
class Rule:
    """How weights change. ``l1`` and ``l2`` are the strengths of the penalties."""

    rate: float
    l1: float
    l2: float
    fit_intercept: bool
    batch: bool
    average: bool

    @property
    def decay(self) -> float:
        """What a step multiplies weights by."""
        return max(0.0, 1 - self.rate * self.l2)

    @property
    def l1_penalty(self) -> float:
        """How far a step moves each weight towards zero."""
        return self.rate * self.l1

    @property
    def rests_when_right(self) -> bool:
        """Whether nothing changes after a pass with no mistake."""
        return not (self.l1 or self.l2 or self.average)


def compile_kernels() -> None:
    """Compile every variant, or find it in the cache."""
    for dtype, sparse in product(map(np.dtype, ("float32", "float64")), (False, True)):
        fingerprint.compile(dtype, sparse=sparse)
        for lanes in _LANES:
            run_passes.compile(dtype, sparse=sparse, lanes=lanes)


def order_by_content(X: Any, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Sort ``rows`` by a hash of what they hold, which forgets the order they came in."""
    rows, keys = np.ascontiguousarray(rows, np.int64), np.empty(len(rows), np.int64)
    fingerprint(X.dtype, **_layout(X), labels=labels, chosen=rows, count=len(rows), out=keys)()
    # Sorting keys that end in their row's number is several times as fast as an argsort.
    low = (1 << len(labels).bit_length()) - 1
    return np.sort(keys & ~low | rows) & low


def _layout(X: Any) -> dict[str, Any]:
    if isinstance(X, np.ndarray):
        return dict(values=X, starts=None, indices=None, columns=X.shape[1], sparse=False)
    if X.shape[1] >= 2**31:
        raise ValueError(f"X has {X.shape[1]:,} columns; a perceptron takes fewer than 2**31.")
    values, indices = np.ascontiguousarray(X.data), np.ascontiguousarray(X.indices, np.int32)
    starts = X.indptr.astype(np.int64)
    return dict(values=values, starts=starts, indices=indices, columns=X.shape[1], sparse=True)


class _Group:
    """Units that share a vector. Their weights have a row for each feature."""

    def __init__(
        self, examples: Examples, rule: Rule, start: Course, units: slice, seed: int | None
    ) -> None:
        self.rule, self.dtype = rule, examples.X.dtype
        self.count = len(start.latest.intercept[units])
        self.lanes = next(lanes for lanes in _LANES if lanes >= self.count)
        self.features = examples.X.shape[1]
        self.weights, self.biases = self._place(start.latest, units, self.dtype)
        self.sums = (
            self._place(start.mean, units, np.float64, start.steps) if rule.average else None
        )
        self.steps = self._place(None, units, self.dtype) if rule.batch else None
        # Groups shuffle copies of the order in the same way, so none has to wait for another.
        self.order = examples.order.astype(np.int64)
        self.seed = None if seed is None else np.array([seed], np.int64)
        self.roles = np.zeros((3, self.lanes))
        if len(examples.class_weights) == 2:
            self.roles[:, 0] = 1, *examples.class_weights[::-1]
        else:
            self.roles[0, : self.count] = range(units.start, units.start + self.count)
            self.roles[1, : self.count] = examples.class_weights[units]
            self.roles[2, : self.count] = 1
        self.call = self._plan()

    def _zeros(self, dtype: Any) -> np.ndarray:
        size = self.features * self.lanes
        return padded((round_up(size, _LANES[-1]),), dtype)[:size].reshape(-1, self.lanes)

    def _place(
        self, source: Weights | None, units: slice, dtype: Any, times: float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        weights, biases = self._zeros(dtype), np.zeros(self.lanes)
        if source is not None:
            weights[:, : self.count] = source.coef[units].T
            biases[: self.count] = source.intercept[units]
        if times != 1:
            weights *= times
            biases *= times
        return weights, biases

    def _plan(self) -> Call:
        """`run` adds the rows and the passes, and `_descend` does the rest of a batch."""
        rule, online = self.rule, not self.rule.batch
        sums, bias_sums = self.sums if self.sums and online else (None, None)
        target, bias_target = self.steps or (self.weights, self.biases)
        return run_passes(
            self.dtype,
            order=self.order,
            visits=len(self.order),
            seed=self.seed,
            units=self.roles,
            stored=self.weights,
            sums=sums,
            applied_penalty=self._zeros(np.float64) if rule.l1 and online else None,
            cumulative_penalty=np.zeros(1),
            biases=self.biases,
            target=target,
            bias_target=bias_target if rule.fit_intercept else None,
            bias_sums=bias_sums,
            rate=rule.rate,
            decay=rule.decay if online else 1.0,
            l1_penalty=rule.l1_penalty,
            rests_when_right=int(rule.rests_when_right),
            lanes=self.lanes,
        )

    def run(self, data: dict[str, Any], passes: int, start: int, stop: int) -> np.ndarray:
        """Return criteria and mistakes, as an array of shape (2, passes, units)."""
        curves = np.zeros((2, passes, self.lanes))
        stretch = {"passes": passes, "start": start, "stop": stop}
        self.call.given(**data, **stretch, criteria=curves[0], mistakes=curves[1])()
        if self.steps and stop == len(self.order):
            with np.errstate(all="ignore"):  # the caller reports divergence
                self._descend(*self.steps)
        return curves[:, :, : self.count]

    def _descend(self, step: np.ndarray, bias_step: np.ndarray) -> None:
        """Take the batch rule's step, with as much penalty as a step for each row would have."""
        self.weights *= self.rule.decay ** len(self.order)
        self.weights += step
        self.biases += bias_step
        if l1_penalty := self.rule.l1_penalty * len(self.order):
            self.weights -= self.weights.clip(-l1_penalty, l1_penalty)
        step[:], bias_step[:] = 0, 0
        for total, latest in zip(self.sums or (), (self.weights, self.biases), strict=False):
            total += latest


class Units:
    """One unit for two classes, or one for each of more. They are trained a group to a thread.

    Rows are visited in the examples' order, or shuffled before each pass if there is a ``seed``.
    """

    def __init__(
        self, examples: Examples, rule: Rule, start: Course, seed: int | None, n_jobs: int | None
    ) -> None:
        X, count = examples.X, len(start.latest.intercept)
        self.rule, self.visits = rule, len(examples.order)
        self.steps = start.steps if start.mean else 0
        entries = X.shape[1] if rule.average and rule.l1 else X.size // X.shape[0]
        lookahead = 4 + 600 // (entries + 20)  # about as many rows as pass while memory answers
        self._data = dict(_layout(X), labels=examples.labels, lookahead=lookahead)
        self._data["row_weights"] = examples.row_weights
        self._visits_a_call = max(1, _WORK_A_CALL // (entries + 16))
        shared = count > _LANES[1] and self.visits * entries >= _WORK_FOR_THREADS
        self._threads = thread_count(n_jobs) if shared else 1
        size = next((n for n in _LANES[1:] if n * self._threads >= count), _LANES[-1])
        self._groups = [
            _Group(examples, rule, start, slice(first, first + size), seed)
            for first in range(0, count, size)
        ]

    def train(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Run between one pass and ``most``, and return the criterion and the mistakes of each."""
        passes = 1 if self.rule.batch else max(1, min(most, self._visits_a_call // self.visits))
        curves = np.zeros((2, passes))
        for start in range(0, self.visits, self._visits_a_call):
            curves += self._run(passes, start, min(start + self._visits_a_call, self.visits))
        if self.rule.rests_when_right and not curves[1, -1]:
            curves = curves[:, : curves[1].argmin() + 1]
        return curves[0], curves[1].astype(np.int64)

    def _run(self, passes: int, start: int, stop: int) -> np.ndarray:
        def run(group: _Group) -> np.ndarray:
            return group.run(self._data, passes, start, stop)

        # Counted first, because Ctrl-C is noticed only when the kernel has returned.
        self.steps += int(stop == self.visits) if self.rule.batch else passes * (stop - start)
        return np.concatenate(parallel_map(run, self._groups, self._threads), axis=2).sum(axis=2)

    def finite(self) -> bool:
        return all(
            np.isfinite(g.weights).all() and np.isfinite(g.biases).all() for g in self._groups
        )

    def course(self) -> Course:
        """Return a copy of where training stands."""
        latest = self._collect([(group.weights, group.biases) for group in self._groups], 1)
        sums = [group.sums for group in self._groups if group.sums]
        return Course(
            latest, self._collect(sums, self.steps) if sums and self.steps else None, self.steps
        )

    def answer(self) -> Weights:
        """Return a copy of the mean weights if averaging, and otherwise of the latest."""
        course = self.course()
        return course.mean or course.latest

    def _collect(self, parts: list[tuple[np.ndarray, np.ndarray]], divisor: int) -> Weights:
        first, count = self._groups[0], sum(group.count for group in self._groups)
        whole = Weights(
            np.empty((count, first.features), first.dtype), np.empty(count, first.dtype)
        )
        for index, (group, (weights, biases)) in enumerate(zip(self._groups, parts, strict=True)):
            units = slice(index * first.count, index * first.count + group.count)
            np.divide(weights[:, : group.count].T, divisor, out=whole.coef[units])
            np.divide(biases[: group.count], divisor, out=whole.intercept[units])
        return whole
