"""Runs of training steps on a stack of networks.

A small network's time on a GPU goes on launching kernels. So whatever can be done for many steps
at once is done outside the step: gathering rows and weighing them before, adding up losses after.
The step reads its batch from fixed buffers, at a counter on the device, so one recording of it
serves for any data.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from rosenblatt.backends.torch.cuda import record
from rosenblatt.backends.torch.dropout import Dropout, dropout_rates, step_keys
from rosenblatt.backends.torch.stack import Stack
from rosenblatt.maths.losses import LOSSES
from rosenblatt.maths.ops import Tensor
from rosenblatt.maths.optimisers import OPTIMISERS, Knobs
from rosenblatt.model.learning import Recipe

MOST_STEPS = 500  # in the buffers
MOST_CELLS = 2**24


class Resident(NamedTuple):
    """`rosenblatt.model.learning.Rows` on the device."""

    x: Tensor
    y: Tensor
    weight: Tensor


class Stepper:
    """Every buffer is (steps, members, ...)."""

    def __init__(self, stack: Stack, recipe: Recipe) -> None:
        self.stack, self.recipe, self.loss = stack, recipe, LOSSES[recipe.loss]
        form, members, batch = stack.form, stack.state.shape[1], recipe.batch_size
        cells = members * batch * (form.n_inputs + 2 * form.n_outputs + 1)
        self.capacity = steps = max(1, min(MOST_STEPS, MOST_CELLS // cells))
        self._shape = stack.state.new_tensor(recipe.shape(form.dtype))

        def buffer(*shape: int) -> Tensor:
            return stack.state.new_zeros(steps, members, *shape)

        self._x, self._row_scales = buffer(batch, form.n_inputs), buffer(batch, 1)
        self._targets, self._outputs = buffer(batch, form.n_outputs), buffer(batch, form.n_outputs)
        self._numbers = buffer(3)  # the learning rate, the step size, and 1 / the batch's weight
        self._squares = buffer()  # Σ l2 w², before each step
        self._keys = stack.state.new_zeros(steps, dtype=torch.int32)
        self._counter = stack.state.new_zeros(1, dtype=torch.int64)
        rate, l2, decay = np.array([recipe.treatment(name) for name in form.shapes()]).T
        # None where a setting does nothing, which spares its kernels.
        self._pace = stack.for_each_number(rate) if (rate != 1).any() else None
        self._l2 = stack.for_each_number(l2) if l2.any() else None
        self._decay = stack.for_each_number(rate * decay) if decay.any() else None
        self._bounds = stack.bounds(recipe.bounds) if recipe.bounds else None
        self._dropout = None
        if dropout_rates(form, recipe):
            seeds = [learner.seed for learner in stack.learners()]
            self._dropout = Dropout(form, recipe, seeds, stack.ops)
        self._replay: Callable[[], None] | None = None

    def run(
        self,
        data: Resident,
        orders: np.ndarray,
        rates: np.ndarray,
        step: int,
        weight_sum: float = 0.0,
    ) -> Tensor:
        """Each member's batch losses times their sizes, summed.

        With ``weight_sum``, every batch is divided by that, and the result is the mean loss.
        """
        batch, total = self.recipe.batch_size, self._counter.new_zeros(1, dtype=torch.float64)
        for done in range(0, -(-orders.shape[1] // batch), self.capacity):
            part = orders[:, done * batch : (done + self.capacity) * batch]
            sizes = self._load(data, part, rates[done:], step + done, weight_sum)
            if self._replay is None:
                self._replay = record(self._step, [self.stack.state, self._counter])
            self.stack.changed = True
            for _ in range(len(sizes)):
                self._replay()
            losses = self._losses(len(sizes))
            total = total + (losses if weight_sum else losses * sizes).sum(dim=0)
        return total

    def _load(
        self, data: Resident, orders: np.ndarray, rates: np.ndarray, step: int, weight_sum: float
    ) -> Tensor:
        """Fill the buffers, and return each batch's size. Weightless rows make up a short one."""
        (members, count), batch, device = orders.shape, self.recipe.batch_size, self._x.device
        steps = -(-count // batch)
        padded = np.pad(orders, [(0, 0), (0, steps * batch - count)], mode="edge")
        rows = torch.tensor(padded, device=device).view(members, steps, batch).transpose(0, 1)
        real = torch.arange(steps * batch, device=device).view(steps, 1, batch) < count
        self._x[:steps] = data.x[rows]
        if self.loss.indexed:
            self._targets[:steps].zero_().scatter_(3, data.y[rows][..., None].long(), 1.0)
        else:
            self._targets[:steps] = data.y[rows]
        weights = real.double() if data.weight is None else data.weight[rows].double() * real
        totals = weights.sum(dim=2, keepdim=True)
        if weight_sum:
            totals.fill_(weight_sum)
        scales = torch.where(totals == 0, 0.0, 1.0 / totals)
        self._row_scales[:steps, :, :, 0] = weights * scales
        self._numbers[:steps, :, :2] = torch.tensor(rates[:steps, None], device=device)
        self._numbers[:steps, :, 2:] = scales
        if self._dropout:
            self._keys[:steps] = torch.tensor(step_keys(step, steps), device=device)
        self._counter.zero_()
        return real.sum(dim=2)

    def _now(self, buffer: Tensor) -> Tensor:
        # Indexing by the counter would read it back from the device.
        return buffer.index_select(0, self._counter)[0]

    def _step(self) -> None:
        stack = self.stack
        kept = self._dropout.factors(self._now(self._keys)) if self._dropout else {}
        done = stack.forward(self._now(self._x), kept)
        outputs = done.outputs
        self._outputs.index_copy_(0, self._counter, outputs[None])
        errors = self.loss.error(stack.ops, outputs, self._now(self._targets), self._shape)
        stack.backward(done, errors * self._now(self._row_scales))
        self._update()
        self._counter += 1

    def _update(self) -> None:
        recipe, gradient, (weights, *moments) = self.recipe, self.stack.gradient, self.stack.state
        rate, step_size, scale = self._now(self._numbers).split(1, dim=1)
        factors = self.stack.l2_factors()
        if self._l2 is not None:
            pull = self._l2 * (weights if factors is None else weights * factors)
            self._squares.index_copy_(0, self._counter, (pull * weights).sum(dim=1)[None])
            gradient = torch.addcmul(gradient, pull, scale)
        knobs = Knobs(
            step_size if self._pace is None else step_size * self._pace,
            1.0 if self._decay is None else 1.0 - rate * self._decay,
            *map(float, (recipe.beta_1, recipe.beta_2, recipe.epsilon)),
        )
        rule = OPTIMISERS[recipe.optimiser]
        updated, moved = rule.update(self.stack.ops, weights, gradient, moments, knobs)
        for tensor, value in zip([weights, *moments], [updated, *moved], strict=True):
            tensor.copy_(value if factors is None else torch.where(factors > 0, value, tensor))
        if self._bounds is not None:
            weights.clamp_(*self._bounds)

    def _losses(self, steps: int) -> Tensor:
        """Each step's loss, (steps, members), with its L2 term."""
        outputs, targets = self._outputs[:steps], self._targets[:steps]
        values = self.loss.value(self.stack.ops, outputs, targets, self._shape)
        losses = (values * self._row_scales[:steps]).sum(dim=(2, 3), dtype=torch.float64)
        penalties = 0.5 * self._squares[:steps] * self._numbers[:steps, :, 2]
        return losses * self.loss.share(outputs.shape[3]) + penalties
