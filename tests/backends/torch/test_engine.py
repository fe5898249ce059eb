"""The PyTorch back end against the CPU engine, whose own tests hold it to autograd.

Where there is a GPU, the tests that take ``device`` run on that too.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.fx.experimental.proxy_tensor import make_fx

from rosenblatt.backends import make_engine
from rosenblatt.backends.torch import engine as engine_module
from rosenblatt.backends.torch import steps
from rosenblatt.backends.torch.dropout import Dropout, step_keys
from rosenblatt.backends.torch.ops import TorchOps
from rosenblatt.maths.activations import ACTIVATIONS
from rosenblatt.maths.losses import LOSSES
from rosenblatt.model.layers import Embedding
from rosenblatt.model.learning import Learner, Recipe, Rows, Treatment
from rosenblatt.model.network import Network

ROWS, KNOTS = 45, 7
TREATMENTS = {
    "weights": Treatment(l2=0.3, decay=0.2),
    "gates": Treatment(4.0, 0.1),
    "curves": Treatment(0.5, decay=0.4),
    "vectors": Treatment(2.0, 0.2, 0.1),
}


def network(seed=0, hidden=(9, 5), activation="tanh", loss="log_loss", front=None, dtype=float):
    """``front`` is the embedding's number of curves, its levels, and its plain numbers."""
    rng, embedding, inputs = np.random.default_rng(seed), None, 6
    if front:
        curves, levels, numbers = front
        inputs = 4 * (curves + len(levels)) + numbers
        shapes = [inputs, (KNOTS, 4 * curves), 4 * sum(levels)]
        rest = {"smoothing": 0.4, "detail": 0.7, "rarity": rng.uniform(1, 3, sum(levels))}
        rest |= {"n_clipped": numbers // 2, "bound": 1.5}
        embedding = Embedding(*(rng.normal(size=s) for s in shapes), tuple(levels), 4, **rest)
    widths = [inputs, *hidden, 3]
    weights = [rng.normal(0, a**-0.5, (a, b)) for a, b in pairwise(widths)]
    biases = [rng.normal(0, 0.1, width) for width in widths[1:]]
    names = (activation,) * len(hidden) + (LOSSES[loss].link,)
    return Network.of(weights, biases, names, embedding).map(lambda array: array.astype(dtype))


def rows(seed=0, loss="log_loss", front=None, dtype=float, weighted=True):
    rng, (curves, levels, numbers) = np.random.default_rng(seed), front or (0, [], 6)
    positions = rng.uniform(-1, KNOTS, (ROWS, curves)).clip(0, KNOTS - 1)
    codes = [rng.integers(count, size=(ROWS, 1)) for count in levels]
    x = np.hstack([positions, *codes, rng.normal(size=(ROWS, numbers))]).astype(dtype)
    y = rng.integers(3, size=ROWS, dtype=np.int32)
    y = y if loss == "log_loss" else np.eye(3, dtype=dtype)[y]
    return Rows(x, y, rng.integers(3, size=ROWS).astype(dtype) if weighted else None)


def assert_same(ours, theirs, tolerance=1e-10):
    assert max(np.abs(array).max(initial=0) for array in map(np.asarray, theirs)) > 0
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)


def check_gradient(device, start, data, loss):
    recipe = Recipe(loss, "sum", 16, loss_shape=0.3)
    (ours, our_arrays), (theirs, their_arrays) = (
        make_engine(name, [Learner(start)], recipe, False, 1).gradient(data)
        for name in (device, "cpu")
    )
    tolerance = 1e-10 if start.dtype == float else 1e-5
    assert_same([ours, *our_arrays.values()], [theirs, *their_arrays.values()], tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_gradient_of_each_activation_and_loss(device, activation, loss, dtype):
    start = network(activation=activation, loss=loss, dtype=dtype)
    check_gradient(device, start, rows(loss=loss, dtype=dtype), loss)


@given(st.integers(0, 5), st.lists(st.integers(1, 9), max_size=3), st.integers(0, 4), st.booleans())
def test_gradient_of_the_embedding(device, curves, levels, numbers, frozen):
    front = (curves, levels, numbers if curves or levels else 1)
    start = network(front=front)
    start = start.frozen() if frozen else start
    check_gradient(device, start, rows(front=front), "log_loss")


def train(device, learners, recipe, blocks, step=0):
    """The losses, weights, moments and predictions after a burst on each block."""
    engine, results = make_engine(device, learners, recipe, False, 1), []
    count = -(-ROWS // recipe.batch_size)
    for data in blocks:
        rng = np.random.default_rng(step)
        orders = [rng.permutation(ROWS) for _ in learners]
        results += engine.run(data, orders, rng.uniform(0.01, 0.03, (count, 2)), step)
        step += count
    for learner in engine.learners():
        results += [
            a for part in (learner.network, *learner.moments) for a in part.parameters().values()
        ]
    chosen = [np.arange(member * 5)[::-1].copy() for member in range(len(learners))]
    return engine, results + engine.predict(blocks[0], chosen)


def team(front):
    """Two of one shape around one of another."""
    shapes = [(9, 5), (4,), (9, 5)]
    return [Learner(network(i, shape, front=front), seed=i) for i, shape in enumerate(shapes)]


@pytest.mark.parametrize("optimiser", ["momentum", "nesterov", "adam"])
@pytest.mark.parametrize("front", [None, (3, [4, 2], 2)], ids=["plain", "embedded"])
@pytest.mark.parametrize(("batch", "weighted"), [(1, True), (11, True), (11, False), (64, False)])
def test_steps_over_changing_blocks(device, optimiser, front, batch, weighted, monkeypatch):
    monkeypatch.setattr(steps, "MOST_STEPS", 3)  # so that a burst refills the buffers
    monkeypatch.setattr(engine_module, "MOST_CELLS", 300)
    recipe = Recipe("log_loss", optimiser, batch, beta_1=0.5, treatments=TREATMENTS)
    blocks = [rows(seed, front=front, weighted=weighted) for seed in range(2)]
    assert_same(*(train(name, team(front), recipe, blocks)[1] for name in (device, "cpu")), 1e-8)


def test_a_recording_of_the_step_trains_as_the_step_does(monkeypatch):
    """Like a CUDA graph, a trace keeps the operators and Python's numbers, and forbids reading."""
    front, traces, rehearse = (3, [4, 2], 2), [], steps.record

    def trace(step, state):
        rehearse(lambda: traces.append(make_fx(lambda: step())()), state)
        return traces[-1]

    recipe = Recipe(
        "log_loss", "adam", 11, dropout=0.2, embedding_dropout=0.1, treatments=TREATMENTS
    )
    blocks = [rows(seed, front=front) for seed in range(3)]
    expected = train("torch:cpu", team(front), recipe, blocks)[1]
    monkeypatch.setattr(steps, "record", trace)
    assert_same(train("torch:cpu", team(front), recipe, blocks)[1], expected, 0)
    operators = {str(node.target) for node in traces[-1].graph.nodes}
    assert "aten.baddbmm.default" in operators
    # These would copy between the computer and the device, or wait for it.
    assert not [name for name in operators if "lift_fresh" in name or "scalar_dense" in name]


def test_training_with_dropout_resumes_exactly_and_leaves_its_start_alone(device):
    recipe, data, start = Recipe("log_loss", "adam", 9, dropout=0.3), rows(), team(None)
    whole = train(device, start, recipe, [data, data])[1]
    half = train(device, start, recipe, [data])[0]
    assert_same(train(device, half.learners(), recipe, [data], step=5)[1], whole[3:], 0)
    assert train(device, start, replace(recipe, dropout=0.0), [data, data])[1][:3] != whole[:3]


@pytest.mark.parametrize("kind", ["dropout", "embedding_dropout"])
def test_dropout_has_the_gradient_of_its_masked_network(device, kind):
    front, plain = (2, [3], 1), Recipe("log_loss", "sum", 16)
    data, start = rows(front=front), [Learner(network(front=front))]
    engine = make_engine(device, start, replace(plain, **{kind: 0.3}), False, 1)
    assert engine.gradient(data)[0] != make_engine(device, start, plain, False, 1).gradient(data)[0]
    for name, gradient in [(n, array.copy()) for n, array in engine.gradient(data)[1].items()]:
        losses = []
        for move in (1e-6, -2e-6, 1e-6):
            engine.learners()[0].network.parameters()[name][...] += move * gradient
            losses.append(engine.gradient(data)[0])
        assert (losses[0] - losses[1]) / 2e-6 == pytest.approx((gradient**2).sum(), 1e-5)


def test_dropout_masks_are_independent_and_keep_the_mean(device):
    ops = TorchOps(torch.float64, torch.device(device.removeprefix("torch:")))
    recipe = Recipe("log_loss", "adam", 40, dropout=0.25)
    dropout = Dropout(network(hidden=(30, 30)), recipe, [1, 2], ops)
    keys = torch.tensor(step_keys(0, 50), device=ops.device)
    factors = [torch.cat([*dropout.factors(key).values()], 2) for key in keys]
    factors = torch.stack(factors).cpu().numpy()
    assert np.unique(factors).tolist() == [0, 1 / 0.75]
    assert factors.mean() == pytest.approx(1, abs=0.01)
    for axis in range(4):
        moved = np.moveaxis(factors, axis, 0)
        assert abs(np.corrcoef(moved[1:].ravel(), moved[:-1].ravel())[0, 1]) < 0.01


def test_rows_are_uploaded_once_and_a_streamed_block_ousts_the_last(device, monkeypatch):
    uploads, resident = [], steps.Resident
    monkeypatch.setattr(engine_module, "Resident", lambda *a: uploads.append(1) or resident(*a))
    first, second, held = rows(0), rows(1), rows(2)
    engine = make_engine(device, team(None)[:1], Recipe("log_loss", "adam", ROWS), False, 1)
    for data, judged in [(first, first), (first, held), (first, held), (second, held)]:
        engine.run(data, [np.arange(ROWS)], np.zeros((1, 2)), 0)
        engine.predict(judged, [np.arange(3)])
    assert len(uploads) == 3
    assert {id(data) for data, _ in engine._uploads.values()} == {id(second), id(held)}


@pytest.mark.parametrize("place", ["Stack.__init__", "Stepper.run", "Stack.learners"])
@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")]
)
def test_a_device_that_fills_up_in_training_is_a_clear_error(device, monkeypatch, place, error):
    def exhausted(*arguments):
        raise error

    monkeypatch.setattr(f"rosenblatt.backends.torch.engine.{place}", exhausted)
    with pytest.raises(ValueError, match="Training needs more memory than"):
        engine = make_engine(device, team(None)[:1], Recipe("log_loss", "adam", ROWS), False, 1)
        engine.run(rows(), [np.arange(ROWS)], np.zeros((1, 2)), 0)
        engine.learners()


def test_rows_too_large_for_the_device_are_a_clear_error(device, monkeypatch):
    def exhausted(*arguments, **options):
        raise torch.OutOfMemoryError

    engine = make_engine(device, team(None)[:1], Recipe("log_loss", "adam", ROWS), False, 1)
    monkeypatch.setattr(torch, "tensor", exhausted)
    with pytest.raises(ValueError, match=r"The rows take .* has free"):
        engine.predict(rows(), [np.arange(3)])
