"""The perceptron rule over dense or sparse rows, for several one-against-the-rest units at once.

Each unit has a SIMD lane, so a column's weights lie side by side and one walk along a row scores
every class. A lane adds its terms in column order, unfused, in double precision. Many scores are
zero but for rounding, and this order is what makes dense rows, sparse rows and scikit-learn agree
on which of those are mistakes.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from rosenblatt.backends.cpu.runtime.elementary import VectorOps
from rosenblatt.backends.cpu.runtime.ir import F32, F64, I32, I64, Emitter, Pointer, Value
from rosenblatt.backends.cpu.runtime.jit import Double, Doubles, Int, Ints, Kernel, Longs, Reals

_UNROLL = 8  # entries scored between prefetches: a cache line of float64
_SMALLEST_SCALE = 1e-6
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


def _rounded(product: Value) -> Value:
    """A product that the next addition will not fuse with."""
    return Value(product.k, product.ir)


def _any(mask: Value) -> Value:
    return Value(mask.k, mask.k.builder.bitcast(mask.ir, ir.IntType(mask.type.count))) != 0


def _scramble(bits: Value) -> Value:
    """The output function of the SplitMix64 generator."""
    bits = (bits ^ (bits >> 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    bits = (bits ^ (bits >> 27)) * (0x94D049BB133111EB - 2**64)
    return bits ^ (bits >> 31)


@dataclass
class _Matrix:
    """Dense or compressed sparse rows: all that differs between them is here."""

    k: Emitter
    values: Pointer
    starts: Pointer
    indices: Pointer
    columns: Value
    sparse: bool

    def span(self, row: Value) -> tuple[Value, Value]:
        """Where a row's entries start, and how many there are."""
        if self.sparse:
            return self.starts[row], self.starts[row + 1] - self.starts[row]
        return row * self.columns, self.columns

    def entries(self, row: Value, width: int = 1) -> Iterator[tuple[Value, Value, int]]:
        """Loop over (column, x, count), ``width`` entries at a time while there are so many."""
        start, count = self.span(row)
        done: Any = 0
        if width > 1:
            done = count & -width
            for at in self.k.range(0, done, width):
                columns = self.indices.load(start + at, lanes=width).to(I64) if self.sparse else at
                yield columns, self.values.load(start + at, lanes=width), width
        for at in self.k.range(done, count):
            yield *self.entry(start, at), 1

    def entry(self, start: Value, at: Value) -> tuple[Value, Value]:
        """The column and value that are ``at`` entries into the row that begins at ``start``."""
        return self.indices[start + at].to(I64) if self.sparse else at, self.values[start + at]

    def prefetch(self, place: Value) -> None:
        for array in (self.values, self.indices)[: 1 + self.sparse]:
            array.prefetch(place)


class _Weights:
    """The units' weights, on which a step costs only as much as its row has entries.

    The true weights are ``scale`` times the stored ones, so the L2 penalty is one multiplication.
    The L1 penalty is cumulative (Tsuruoka, Tsujii and Ananiadou, 2009): a weight is due the
    cumulative penalty, less what was applied to it, as far as it can go without crossing zero. The
    sum of the true weights over all steps is ``sums`` plus ``elapsed`` times the stored weights.
    """

    def __init__(
        self,
        rows: _Matrix,
        lanes: int,
        arrays: tuple[Pointer, ...],
        decay: Value,
        l1_penalty: Value,
    ) -> None:
        k = self.k = rows.k
        self.rows, self.lanes, self.decay, self.l1_penalty = rows, lanes, decay, l1_penalty
        self.stored, self.sums, self.applied_penalty, self.cumulative_penalty = arrays
        self.scale, self.elapsed = k.variable(1.0, F64), k.variable(0.0, F64)
        # A lone unit would leave the other lanes idle, so it gives them to a dense row's columns.
        self.width = k.lanes if lanes == 1 and not rows.sparse else 1

    def cells(self, row: Value) -> Iterator[tuple[Value, Value, int]]:
        """Loop over (offset of some weights, their inputs, how many they are)."""
        for column, x, count in self.rows.entries(row, self.width):
            yield column * self.lanes, x, count * self.lanes

    def score(self, row: Value, bias: Value, soon: Value) -> Value:
        """Fetches the row ``soon`` a line at a time: all at once, it would hold up the weights."""
        coming, count = self.rows.span(soon)
        for place in (coming, coming + count - 1, coming + (count & -_UNROLL)):
            self.rows.prefetch(place)
        if self.lanes > 1 or self.rows.sparse:
            return self._score_in_order(row, bias, coming)
        k, estimate, doubt = self.k, *self._estimate(row, coming)
        score = k.variable(estimate + bias, bias.type)
        with k.when(k.intrinsic("fabs", score.value)[0] <= doubt):
            score.value = self._score_in_order(row, bias, coming)
        return score.value

    def _score_in_order(self, row: Value, bias: Value, coming: Value) -> Value:
        k, (start, count) = self.k, self.rows.span(row)
        total = k.variable(0.0, bias.type)

        def add(column: Value, x: Value) -> None:
            weights = self.stored.load(column * self.lanes, lanes=self.lanes)
            total.value += _rounded(weights * x).to(F64)

        for at in k.range(0, count & -_UNROLL, _UNROLL):
            self.rows.prefetch(coming + at)
            for i in range(_UNROLL):
                add(*self.rows.entry(start, at + i))
        for at in k.range(count & -_UNROLL, count):
            add(*self.rows.entry(start, at))
        return _rounded(total.value * self.scale.value).to(self.k.real).to(F64) + bias

    def _estimate(self, row: Value, coming: Value) -> tuple[Value, Value]:
        """w·x summed in any order, and a bound on how far that can be from the ordered sum."""
        k, (start, count) = self.k, self.rows.span(row)
        total, size = k.variable(0.0, k.vector), k.variable(0.0, k.vector)

        def add(column: Value, mask: Value | None) -> None:
            self.rows.prefetch(coming + column)
            terms = self.stored.load(column) * self.rows.values.load(start + column, mask)
            total.value += _rounded(terms)
            size.value += k.intrinsic("fabs", terms)

        last = (count - 1) & -k.lanes
        for column in k.range(0, last, k.lanes):
            add(column, None)
        add(last, k.first_lanes(count - last))
        estimate, bound = (k.reduce(v.value)[0].to(F64) * self.scale.value for v in (total, size))
        return estimate, bound * (count + 2).to(F64) * (2.0**-23 if k.real == F32 else 2.0**-52)

    def fade(self) -> None:
        """Apply one step's L2 penalty. One that leaves nothing cannot be kept as a scale."""
        with self.k.either(self.decay > 0.0) as (partly, wholly):
            with partly:
                self.scale.value *= self.decay
            with wholly:
                for offset in self.k.range(self.rows.columns * self.lanes):
                    self.stored[offset] = 0.0

    def add(self, row: Value, step: Value, target: Pointer) -> None:
        """Add ``step`` times the row to ``target``: the weights, or a batch's total step."""
        k = self.k
        stored_step = (step / self.scale.value).to(k.real)
        factor = stored_step[0] if self.lanes == 1 else stored_step
        for offset, x, count in self.cells(row):
            # scikit-learn rounds a float32 weight once in a step, and a float64 weight twice.
            change = factor * x if k.real == F32 else _rounded(factor * x)
            target.store(offset, target.load(offset, lanes=count) + change)
        with k.when(self.sums.given):
            missed = factor.to(F64) * self.elapsed.value
            for offset, x, count in self.cells(row):
                self.sums.store(offset, self.sums.load(offset, lanes=count) - missed * x.to(F64))

    def pay(self, row: Value, late: bool = False) -> None:
        """Take the L1 penalty from the weights that a row touches."""
        for offset, _, count in self.cells(row):
            self._pay(offset, count, late)

    def _pay(self, offset: Value, count: int, late: bool) -> None:
        k = self.k
        weights = self.stored.load(offset, lanes=count).to(F64) * self.scale.value
        with k.when(_any(weights != 0.0)):
            applied_penalty, size = (
                self.applied_penalty.load(offset, lanes=count),
                k.intrinsic("fabs", weights),
            )
            sign = k.intrinsic("copysign", k.value(1.0, size.type), weights)
            due = self.cumulative_penalty[0] - sign * applied_penalty
            left = k.variable(k.maximum(size - due, 0.0), size.type)
            applied = k.variable(size - left.value, size.type)
            if late:
                with k.when(self.decay < 1.0):
                    left.value, applied.value = self._catch_up(size, due)
            self.stored.store(offset, (sign * left.value / self.scale.value).to(k.real))
            self.applied_penalty.store(
                offset, applied_penalty + k.where(size > 0.0, sign * applied.value, 0.0)
            )

    def _catch_up(self, size: Value, due: Value) -> tuple[Value, Value]:
        """What is left of a weight, and the penalty applied, had no step been missed.

        Under both penalties a step is w ← decay·w − l1, which takes w + pull to decay·(w + pull).
        """
        k, doubles = self.k, copy.copy(self.k)
        doubles.real = F64
        ops = VectorOps(doubles)
        rate, pull = -ops.log(self.decay), self.l1_penalty / (1.0 - self.decay)
        faded = ops.exp(-rate * k.where(size > 0.0, due, 0.0) / self.l1_penalty)
        left, reach = size - pull * (1.0 - faded), size / faded + pull
        # A weight that ran out on the way lost the full penalty for some steps, then the rest.
        full = k.minimum(ops.log(reach / pull) / rate, 2.0**62).to(I64).to(F64)
        partly = full * self.l1_penalty + self.decay * (ops.exp(-rate * full) * reach - pull)
        return k.maximum(left, 0.0), k.where(left > 0.0, due, partly)

    def end_step(self, last: Value) -> None:
        """Count a step towards the average. Now and then, bring every weight up to date."""
        k = self.k
        self.elapsed.value += self.scale.value
        # The average has to see each applied in the step in which it fell due.
        urgent = (self.scale.value < _SMALLEST_SCALE) | (
            self.sums.given & self.applied_penalty.given
        )
        urgent |= self.decay == 0.0
        behind = (self.decay < 1.0) | self.sums.given | self.applied_penalty.given
        with k.when(urgent | (last & behind)):
            count = k.lanes if self.lanes == 1 else self.lanes
            for offset in k.range(0, self.rows.columns * self.lanes, count):
                if self.rows.sparse:
                    with k.when(self.applied_penalty.given):
                        self._pay(offset, count, late=True)
                stored = self.stored.load(offset, lanes=count).to(F64)
                with k.when(self.sums.given):
                    sums = self.sums.load(offset, lanes=count)
                    self.sums.store(offset, sums + stored * self.elapsed.value)
                self.stored.store(offset, (stored * self.scale.value).to(k.real))
            self.scale.value, self.elapsed.value = 1.0, 0.0


def _shuffle(k: Emitter, order: Pointer, visits: Value, seed: Pointer) -> None:
    """Fisher and Yates's shuffle, which advances ``seed``."""
    first = seed[0]
    for position in k.range(1, visits):
        uniform = (_scramble(first + position * _GOLDEN) >> 12).to(F64) * 2.0**-52
        other = (uniform * (position + 1).to(F64)).to(I64)
        order[position], order[other] = order[other], order[position]
    seed[0] = first + visits * _GOLDEN


@Kernel
def run_passes(
    k: Emitter,
    passes: Int,
    start: Int,
    stop: Int,
    criteria: Doubles,
    mistakes: Doubles,
    values: Reals,
    starts: Longs,
    indices: Ints,
    columns: Int,
    labels: Ints,
    row_weights: Doubles,
    lookahead: Int,
    order: Longs,
    visits: Int,
    seed: Longs,
    units: Doubles,
    stored: Reals,
    sums: Doubles,
    applied_penalty: Doubles,
    cumulative_penalty: Doubles,
    biases: Doubles,
    target: Reals,
    bias_target: Doubles,
    bias_sums: Doubles,
    rate: Double,
    decay: Double,
    l1_penalty: Double,
    rests_when_right: Int,
    *,
    sparse: bool,
    lanes: int,
) -> None:
    """Visit ``order[start:stop]``, ``passes`` times over, and score each pass by lane.

    ``units`` has three rows of lanes: each unit's class, and the weights of the rows in that
    class and outside it. Steps are added to the targets. An array that is None turns off what it
    is for: row weights, shuffling, averaging, the L1 penalty or learning the biases. Shuffled rows
    defeat the hardware's prefetching, so each is fetched ``lookahead`` visits early.
    """
    rows = _Matrix(k, values, starts, indices, columns, sparse)
    weights = _Weights(
        rows, lanes, (stored, sums, applied_penalty, cumulative_penalty), decay, l1_penalty
    )
    classes, inside, outside = (units.load(row * lanes, lanes=lanes) for row in range(3))
    done, limit = k.variable(0), k.variable(passes)

    def accumulate(array: Pointer, value: Value) -> None:
        with k.when(array.given):
            array.store(0, array.load(lanes=lanes) + value)

    with k.loop(lambda: done.value < limit.value):
        with k.when(seed.given & (start == 0)):
            _shuffle(k, order, visits, seed)
        criterion, count = (k.variable(0.0, classes.type) for _ in range(2))
        for position in k.range(start, stop):
            soon, later = (order[k.minimum(position + n * lookahead, stop - 1)] for n in (1, 2))
            for array in (labels, row_weights, starts)[: 2 + sparse]:
                array.prefetch(later)
            row, row_weight = order[position], k.variable(1.0, F64)
            with k.when(row_weights.given):
                row_weight.value = row_weights[row]
            if sparse:
                with k.when(applied_penalty.given):
                    weights.pay(row, late=True)

            score = weights.score(row, biases.load(lanes=lanes), soon)
            positive = classes == labels[row].to(F64)
            gain = k.where(positive, inside, outside) * row_weight.value
            margin = k.where(positive, score, -score)
            wrong = ~(margin > 0.0) & (gain != 0.0)
            weights.fade()
            with k.when(_any(wrong)):
                criterion.value -= k.where(wrong, gain * margin, 0.0)
                count.value += wrong.to(F64)
                step = k.where(wrong, k.where(positive, gain, -gain) * rate, 0.0)
                weights.add(row, step, target)
                accumulate(bias_target, step)

            with k.when(applied_penalty.given):
                cumulative_penalty[0] += l1_penalty
                weights.pay(row)
            accumulate(bias_sums, biases.load(lanes=lanes))
            weights.end_step(last=position == stop - 1)
        criteria.store(done.value * lanes, criterion.value)
        mistakes.store(done.value * lanes, count.value)
        done.value += 1
        with k.when((rests_when_right != 0) & ~_any(count.value != 0.0)):
            limit.value = 0


@Kernel
def fingerprint(
    k: Emitter,
    values: Reals,
    starts: Longs,
    indices: Ints,
    columns: Int,
    labels: Ints,
    chosen: Longs,
    count: Int,
    out: Longs,
    *,
    sparse: bool,
) -> None:
    """Hash the label and the non-zero entries of each chosen row, alike in either layout."""
    rows = _Matrix(k, values, starts, indices, columns, sparse)
    for position in k.range(count):
        row = chosen[position]
        total, wide = k.variable(labels[row].to(I64)), k.variable(0, ir.VectorType(I64, k.lanes))
        for column, x, width in rows.entries(row, k.lanes):
            # Rounding to float32 gives both precisions one order. A hash need not tell all apart.
            bits = x.to(F32).view(I32).to(I64)
            place = column if width == 1 or sparse else column + k.lane_numbers().to(I64)
            mixed = (bits + (place << 32)) * _GOLDEN
            (total if width == 1 else wide).value += k.where(x != 0.0, mixed ^ (mixed >> 29), 0)
        out[position] = _scramble(total.value + k.reduce(wide.value)[0])
