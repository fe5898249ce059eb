"""The workloads that speeds are measured on, and the same training in PyTorch and in JAX.

`torch_epochs` and `jax_epochs` each return a function that trains for one shuffled epoch, waits for
it, and returns its mean loss. The first call compiles. Both compute in the type of ``X``, end in a
softmax, and leave out the L2 term and any short last batch, which is to their advantage.
"""

from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

RATE, BETA_1, BETA_2, EPSILON = 0.001, 0.9, 0.999, 1e-8


class Workload(NamedTuple):
    features: int
    hidden: tuple[int, ...]
    classes: int
    batch: int
    rows: int  # a whole number of batches

    def data(self, dtype=np.float32):
        """Rows labelled by a noisy linear rule, so that the loss falls but never vanishes."""
        rng = np.random.default_rng(0)
        X = rng.standard_normal((self.rows, self.features))
        scores = X @ rng.standard_normal((self.features, self.classes))
        return X.astype(dtype), (
            scores + 0.3 * scores.std() * rng.normal(size=scores.shape)
        ).argmax(1)


WORKLOADS = {
    "online": Workload(10, (10,), 10, 1, 50_000),
    "small": Workload(20, (32, 32), 3, 32, 32_000),
    "default": Workload(54, (100,), 7, 200, 100_000),
    "deep": Workload(100, (256, 256, 256), 2, 256, 25_600),
    "wide": Workload(784, (128,), 10, 128, 25_600),
}


def _start(X, y, hidden, members):
    """Each layer's weights and biases in turn. Several members add a leading axis."""
    rng, lead, arrays = np.random.default_rng(0), (members,) * (members > 1), []
    for fan_in, fan_out in pairwise([X.shape[1], *hidden, int(y.max()) + 1]):
        bound = (6 / (fan_in + fan_out)) ** 0.5
        for shape in [(fan_in, fan_out), (1,) * len(lead) + (fan_out,)]:
            arrays.append(rng.uniform(-bound, bound, lead + shape).astype(X.dtype))
    return arrays


def _shuffler(rows, batch, members):
    """Gives (steps, batch) row numbers, or (steps, members, batch). NumPy shuffles the fastest."""
    rng, steps = np.random.default_rng(0), rows // batch

    def shuffled():
        orders = [rng.permutation(rows)[: steps * batch].reshape(steps, -1) for _ in range(members)]
        return np.stack(orders, axis=1) if members > 1 else orders[0]

    return shuffled


def _update(solver, step, weight, gradient, mean, square):
    """Adam, or SGD with Nesterov momentum, on either library's arrays."""
    if solver == "sgd":
        mean = BETA_1 * mean - RATE * gradient
        return weight + BETA_1 * mean - RATE * gradient, mean, square
    mean = BETA_1 * mean + (1 - BETA_1) * gradient
    square = BETA_2 * square + (1 - BETA_2) * gradient * gradient
    size = RATE * (1 - BETA_2**step) ** 0.5 / (1 - BETA_1**step)
    return weight - size * mean / (square**0.5 + EPSILON), mean, square


def _recorded(steps, order):
    """``steps(order)`` as one CUDA graph, to be replayed with other row numbers in ``order``."""
    import torch

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(order.device)
    stream.wait_stream(torch.cuda.current_stream(order.device))
    with torch.cuda.stream(stream):
        steps(order[:3])  # compiling and making workspaces cannot be recorded
    with torch.cuda.graph(graph, stream=stream):
        steps(order)
    # A graph does not keep alive the tensors that it reads, so the result holds on to ``steps``.
    return lambda steps=steps: graph.replay()


def torch_epochs(
    X,
    y,
    hidden,
    batch,
    device="cpu",
    compiled=False,
    activation="relu",
    solver="adam",
    members=1,
    recorded=False,
):
    """Eager steps use the fused optimisers. A compiled step is one graph, update included.

    With ``recorded``, a whole epoch is one CUDA graph, so that Python takes no part in it.
    """
    import torch

    X_, y_ = torch.tensor(X, device=device), torch.tensor(y, device=device).long()
    arrays = [torch.tensor(array, device=device) for array in _start(X, y, hidden, members)]
    function = getattr(torch.nn.functional, {"logistic": "sigmoid"}.get(activation, activation))
    affine = torch.baddbmm if members > 1 else torch.addmm
    shuffled, total = _shuffler(len(X), batch, members), X_.new_zeros(())

    def loss(arrays, rows):
        a = X_.index_select(0, rows.view(-1)).view(*rows.shape, -1)
        for at in range(0, len(arrays), 2):
            a = affine(arrays[at + 1], function(a) if at else a, arrays[at])
        return torch.nn.functional.cross_entropy(a.flatten(0, -2), y_.take(rows).view(-1))

    if compiled:
        moments = [[torch.zeros_like(array) for array in arrays] for _ in range(2)]
        count = X_.new_zeros(())
        for tensor in [X_, y_, total, count, *arrays, *moments[0], *moments[1]]:
            torch._dynamo.mark_static_address(tensor)  # or CUDA graphs would not be used
        if not recorded:
            torch.compiler.reset()
        mode = "reduce-overhead" if X_.is_cuda and not recorded else None

        @torch.compile(fullgraph=True, dynamic=False, mode=mode)
        def step(rows):
            gradients, value = torch.func.grad_and_value(loss)(arrays, rows)
            count.add_(1)
            total.add_(value)
            for weight, gradient, *state in zip(arrays, gradients, *moments, strict=True):
                updated = _update(solver, count, weight, gradient, *state)
                for tensor, new in zip([weight, *state], updated, strict=True):
                    tensor.copy_(new)
    else:
        arrays = [array.requires_grad_() for array in arrays]
        if solver == "sgd":
            optimiser = torch.optim.SGD(arrays, RATE, BETA_1, nesterov=True, fused=True)
        else:
            optimiser = torch.optim.Adam(
                arrays, RATE, (BETA_1, BETA_2), EPSILON, fused=True, capturable=recorded
            )

        def step(rows):
            value = loss(arrays, rows)
            optimiser.zero_grad()
            value.backward()
            optimiser.step()
            total.add_(value.detach())

    def steps(order):
        for rows in order:
            step(rows)

    order = torch.tensor(shuffled(), device=device)
    run = _recorded(steps, order) if recorded else partial(steps, order)

    def epoch():
        order.copy_(torch.from_numpy(shuffled()))
        total.zero_()
        run()
        return total.item() / len(order)

    return epoch


def jax_epochs(
    X, y, hidden, batch, device="cpu", activation="relu", solver="adam", members=1, unroll=1
):
    """An epoch is one jitted ``lax.scan``, with ``unroll`` steps in each turn of its loop."""
    import jax
    import jax.numpy as jnp

    platform, _, number = device.partition(":")
    place = jax.devices(platform)[int(number or 0)]
    function = getattr(jax.nn, {"logistic": "sigmoid"}.get(activation, activation))
    shuffled = _shuffler(len(X), batch, members)

    def precision():
        return jax.enable_x64(True) if X.dtype == np.float64 else nullcontext()

    def loss(arrays, a, labels):
        for at in range(0, len(arrays), 2):
            # On a GPU the default would round to TF32, which the others do not.
            a = (
                jnp.matmul(function(a) if at else a, arrays[at], precision="highest")
                + arrays[at + 1]
            )
        chosen = jax.nn.one_hot(labels, a.shape[-1], dtype=a.dtype)
        return -(jax.nn.log_softmax(a) * chosen).sum(axis=-1).mean()

    @jax.jit
    def scan(state, X, y, order):
        def step(state, rows):
            count, arrays, means, squares = state
            x, labels = (data.at[rows].get(mode="promise_in_bounds") for data in (X, y))
            value, gradients = jax.value_and_grad(loss)(arrays, x, labels)
            parts = zip(arrays, gradients, means, squares, strict=True)
            updated = [_update(solver, count + 1, *part) for part in parts]
            return (count + 1, *map(list, zip(*updated, strict=True))), value

        state, values = jax.lax.scan(step, state, order, unroll=unroll)
        return state, values.mean()

    arrays = _start(X, y, hidden, members)
    zeros = [np.zeros_like(array) for array in arrays]
    with precision():
        state = jax.device_put((np.zeros((), X.dtype), arrays, zeros, zeros), place)
        data = jax.device_put((X, y.astype(np.int32)), place)

    def epoch():
        nonlocal state
        with precision():
            state, value = scan(state, *data, shuffled().astype(np.int32))
            return float(value)

    return epoch
