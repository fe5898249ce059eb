"""The compiled step against PyTorch's autograd and optimisers, and against finite differences."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from rosenblatt.backends.cpu import plan
from rosenblatt.backends.cpu.engine import CpuEngine
from rosenblatt.backends.cpu.layers import dense
from rosenblatt.maths.activations import ACTIVATIONS
from rosenblatt.maths.losses import LOSSES
from rosenblatt.model.layers import Embedding
from rosenblatt.model.learning import Learner, Recipe, Rows, Treatment
from rosenblatt.model.network import Network

torch = pytest.importorskip("torch", reason="PyTorch is the reference")
F = torch.nn.functional

TORCH_ACTIVATIONS = {
    "identity": lambda z: z,
    "logistic": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "silu": F.silu,
    "gelu": lambda z: F.gelu(z, approximate="tanh"),
}
SHAPE = 0.3
TORCH_LOSSES = {
    "log_loss": lambda z, t: F.cross_entropy(z, t.long(), reduction="none")[:, None],
    "soft_log_loss": lambda z, t: F.cross_entropy(z, t, reduction="none")[:, None],
    "binary_log_loss": lambda z, t: F.binary_cross_entropy_with_logits(z, t, reduction="none"),
    "poisson": lambda z, t: torch.xlogy(t, t) - t * z - t + z.exp(),
    "gamma": lambda z, t: t * (-z).exp() - t.log() + z - 1,
    "tweedie": lambda z, t: 2 * t * (-z / 2).exp() + 2 * (z / 2).exp() - 4 * t.sqrt(),
    "squared_error": lambda z, t: 0.5 * (z - t) ** 2,
    "absolute_error": lambda z, t: (z - t).abs(),
    "huber": lambda z, t: F.huber_loss(z, t, delta=SHAPE, reduction="none"),
    "quantile": lambda z, t: torch.maximum(SHAPE * (t - z), (SHAPE - 1) * (t - z)),
}


def problem(widths, rows, activation="tanh", loss="squared_error", dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    network = Network.of(
        [rng.normal(0, a**-0.5, (a, b)).astype(dtype) for a, b in pairwise(widths)],
        [rng.normal(0, 0.1, b).astype(dtype) for b in widths[1:]],
        (activation,) * (len(widths) - 2) + (LOSSES[loss].link,),
    )
    if loss == "log_loss":
        y = rng.integers(widths[-1], size=rows, dtype=np.int32)
    elif loss == "soft_log_loss":
        y = rng.dirichlet(np.ones(widths[-1]), rows).astype(dtype)
    else:
        y = rng.integers(2 if loss == "binary_log_loss" else 4, size=(rows, widths[-1])).astype(
            dtype
        )
        y += loss == "gamma"  # whose targets must be positive
    x = rng.normal(size=(rows, widths[0])).astype(dtype)
    return network, Rows(x, y, rng.uniform(0.1, 2, rows).astype(dtype))


def embedded_problem(curves, levels, numbers, rows, knots=7, width=4):
    rng = np.random.default_rng(1)
    outputs = (curves + len(levels)) * width + numbers
    network, data = problem([outputs, 9, 2], rows)
    front = Embedding(
        rng.normal(size=outputs),
        rng.normal(size=(knots, curves * width)),
        rng.normal(size=sum(levels) * width),
        tuple(levels),
        width,
        n_clipped=numbers // 2,
        bound=1.5,
        smoothing=0.4,
        detail=0.7,
    )
    network = Network({"embedding": front} | network.layers)
    positions = rng.uniform(-1, knots, (rows, curves)).clip(0, knots - 1)
    codes = [rng.integers(count, size=(rows, 1)) for count in levels]
    return network, data._replace(x=np.hstack([positions, *codes, data.x[:, :numbers]]))


def torch_loss(network, arrays, data, loss):
    x = torch.tensor(data.x, dtype=torch.float64)
    if front := network.layers.get("embedding"):
        gates, curves, vectors = (arrays[f"embedding.{name}"] for name in front.PARAMETERS)
        knots, width, parts = 0.4 * curves.cumsum(0) + 0.7 * curves, front.width, []
        knots = knots - knots.mean(0)
        for c in range(front.n_curves):
            hats = (1 - (x[:, c, None] - torch.arange(len(knots))).abs()).clamp(min=0)
            parts.append(hats @ knots[:, c * width : (c + 1) * width])
        for c, table in enumerate(vectors.view(-1, width).split(front.levels or 1)):
            if front.levels:
                parts.append(table[x[:, front.n_curves + c].long()])
        clipped, plain = x[:, len(parts) :].tensor_split([front.n_clipped], dim=1)
        x = torch.cat([*parts, clipped / (1 + (clipped / 1.5) ** 2).sqrt(), plain], dim=1) * gates
    for depth, layer in enumerate(network.dense):
        x = x @ arrays[f"dense{depth}.weights"] + arrays[f"dense{depth}.biases"]
        if layer is not network.dense[-1]:
            x = TORCH_ACTIVATIONS[layer.activation](x)
    weight = torch.tensor(data.weight, dtype=torch.float64)
    losses = TORCH_LOSSES[loss](x, torch.tensor(data.y, dtype=torch.float64))
    return (losses.sum(dim=1) * weight).sum() / weight.sum()


def leaves(network):
    arrays = network.parameters().items()
    return {n: torch.tensor(a, dtype=torch.float64, requires_grad=True) for n, a in arrays}


def gradient_engine(network, loss, batch, sparse=False, **changes):
    recipe = Recipe(loss, "sum", batch, loss_shape=SHAPE, **changes)
    return CpuEngine([Learner(network)], recipe, sparse, 1)


def check_gradient(network, data, loss, batch):
    engine = gradient_engine(network, loss, batch)
    value, gradients = engine.gradient(data)
    arrays = leaves(network)
    expected = torch_loss(network, arrays, data, loss)
    expected.backward()
    tolerance = 1e-11 if network.dtype == np.float64 else 1e-4
    assert value == pytest.approx(
        expected.item() * LOSSES[loss].share(network.n_outputs), tolerance
    )
    assert max(np.abs(gradient).max(initial=0) for gradient in gradients.values()) > 0
    for gradient, array in zip(gradients.values(), arrays.values(), strict=True):
        if gradient.size:
            np.testing.assert_allclose(gradient, array.grad, rtol=tolerance, atol=tolerance)
    if network.dtype == np.float64:
        check_finite_differences(engine, data, LOSSES[loss].share(network.n_outputs))


def check_finite_differences(engine, data, share):
    gradients = [gradient.copy() for gradient in engine.gradient(data)[1].values()]
    rng = np.random.default_rng(0)
    for array, gradient in zip(
        engine.learners()[0].network.parameters().values(), gradients, strict=True
    ):
        direction = rng.normal(size=array.shape)
        array += 1e-7 * direction
        above = engine.gradient(data)[0]
        array -= 2e-7 * direction
        slope = (above - engine.gradient(data)[0]) / 2e-7 / share
        array += 1e-7 * direction
        assert slope == pytest.approx((gradient * direction).sum(), rel=1e-4, abs=1e-5)


WIDTHS = st.lists(st.integers(2, 150), min_size=3, max_size=5)
DTYPES = st.sampled_from([np.float32, np.float64])


@pytest.mark.parametrize("activation", ACTIVATIONS)
@settings(max_examples=12)
@given(widths=WIDTHS, rows=st.integers(1, 40), batch=st.integers(1, 31), dtype=DTYPES)
def test_gradient_of_each_activation(activation, widths, rows, batch, dtype):
    check_gradient(*problem(widths, rows, activation, dtype=dtype), "squared_error", batch)


@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=12)
@given(outputs=st.integers(2, 40), rows=st.integers(1, 40), dtype=DTYPES)
def test_gradient_of_each_loss(loss, outputs, rows, dtype):
    check_gradient(*problem([5, 7, outputs], rows, loss=loss, dtype=dtype), loss, 16)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gradient_at_every_tile_edge(dtype):
    for width in range(1, 146):
        rows = 1 + width % 17
        check_gradient(
            *problem([1 + width % 19, width, 1], rows, dtype=dtype), "squared_error", rows
        )


@pytest.mark.parametrize(("widths", "rows"), [([1500, 3, 1400, 2], 1400), ([700, 600, 500, 3], 3)])
def test_gradient_when_the_depth_is_taken_in_blocks(widths, rows):
    check_gradient(*problem(widths, rows), "squared_error", rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("fan_in", "rows"), [(1, 128), (23, 131), (167, 450)])
def test_packed_inputs_give_the_same_bits(monkeypatch, fan_in, rows, dtype):
    monkeypatch.setattr(plan, "_slices", lambda network, batch: 0)
    monkeypatch.setattr(dense, "TASK_WORK", 10**9)  # so that a part has several blocks of rows
    network, data = problem([fan_in, 260, 2], rows + 9, dtype=dtype)
    check_gradient(network, data, "squared_error", rows)
    packed = gradient_engine(network, "squared_error", rows)
    monkeypatch.setattr(dense, "_PACKED_ROWS", 10**9)
    plain = gradient_engine(network, "squared_error", rows)
    assert any(call.options.get("packed") for call in packed.steppers[0].plan.phases(1)[1][0].calls)
    np.testing.assert_equal(packed.gradient(data), plain.gradient(data))


@given(
    curves=st.integers(0, 21),
    levels=st.lists(st.integers(1, 9), max_size=4),
    numbers=st.integers(1, 20),
    rows=st.integers(1, 30),
)
def test_gradient_of_the_embedding(curves, levels, numbers, rows):
    check_gradient(*embedded_problem(curves, levels, numbers, rows), "squared_error", 8)


def test_dropout_has_the_gradient_of_its_masked_network():
    network, data = problem([6, 40, 30, 2], 20)
    check_finite_differences(gradient_engine(network, "squared_error", 8, dropout=0.3), data, 0.5)


def test_dropout_masks_are_independent_and_keep_the_mean():
    network, data = problem([3, 200, 1], 300, "logistic")
    engine = gradient_engine(network, "squared_error", 300, dropout=0.25)
    stepper, masks = engine.steppers[0], []
    for step in range(2):
        stepper.run(data, None, np.zeros((1, 2)), step)
        masks.append(stepper.plan.passes.layers[0].out > 0)
    plain = 1 / (1 + np.exp(-(data.x @ network.weights[0] + network.biases[0])))
    np.testing.assert_allclose(stepper.plan.passes.layers[0].out, plain * masks[1] / 0.75)
    assert masks[0].mean() == pytest.approx(0.75, abs=0.01)
    for a, b in [masks, (masks[0][1:], masks[0][:-1]), (masks[0][:, 1:], masks[0][:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.02


def test_sparse_rows_give_the_dense_gradient():
    network, data = problem([300, 70, 3], 50)
    data.x[np.abs(data.x) < 1.5] = 0
    dense = gradient_engine(network, "squared_error", 16).gradient(data)
    compressed = data._replace(x=scipy.sparse.csr_array(data.x))
    sparse = gradient_engine(network, "squared_error", 16, sparse=True).gradient(compressed)
    assert sparse[0] == pytest.approx(dense[0], 1e-12)
    for a, b in zip(dense[1].values(), sparse[1].values(), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-13)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("momentum", lambda p: torch.optim.SGD(p, 0.01, momentum=0.9)),
        ("nesterov", lambda p: torch.optim.SGD(p, 0.01, momentum=0.9, nesterov=True)),
        ("adam", lambda p: torch.optim.AdamW(p, 0.01, eps=1e-30, weight_decay=0.5)),
    ],
)
def test_steps_follow_pytorchs_optimisers(name, oracle):
    network, data = problem([7, 19, 3], 20)
    decay = dict.fromkeys(["weights", "biases"], Treatment(decay=0.5))
    recipe = Recipe("squared_error", name, 20, epsilon=1e-30, treatments=decay)
    engine, arrays = CpuEngine([Learner(network)], recipe, False, 1), leaves(network)
    optimiser = oracle(arrays.values())
    for t in range(1, 6):
        correction = (1 - 0.999**t) ** 0.5 / (1 - 0.9**t) if name == "adam" else 1
        engine.run(data, [np.arange(20)], np.array([[0.01, 0.01 * correction]]), t)
        optimiser.zero_grad()
        torch_loss(network, arrays, data, "squared_error").backward()
        optimiser.step()
    for ours, theirs in zip(
        engine.learners()[0].network.parameters().values(), arrays.values(), strict=True
    ):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("batch", "slices"), [(200, 2), (403, 4), (751, 8), (1500, 16)])
@pytest.mark.parametrize("left_over", [0, 1, 150])
def test_gradient_of_a_batch_cut_into_slices(batch, slices, left_over, dtype):
    network, data = problem([33, 130, 5], 2 * batch + left_over, loss="log_loss", dtype=dtype)
    assert plan._slices(network, batch) == slices
    check_gradient(network, data, "log_loss", batch)


def test_slices_drop_different_units():
    network, data = problem([33, 130, 5], 200)
    engine = gradient_engine(network, "squared_error", 200, dropout=0.5)
    engine.gradient(data)
    first, second = (passes.layers[0].out == 0 for passes in engine.steppers[0].plan._slices)
    assert (first == second).mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("kind", ["whole", "sliced", "embedded"])
def test_any_number_of_threads_gives_the_same_bits(monkeypatch, kind):
    monkeypatch.setattr(plan, "_THREAD_WORK", 1)
    monkeypatch.setattr(plan, "_slices", lambda network, batch: 16 * (kind == "sliced"))
    if kind == "embedded":
        network, data = embedded_problem(9, [4, 3], 5, 333)
    else:
        network, data = problem([130, 200, 77, 2], 333, "gelu", dtype=np.float32)
    recipe = replace(
        Recipe("squared_error", "adam", 101), dropout=0.1, treatments={"weights": Treatment(l2=0.1)}
    )
    results, rates = [], np.linspace(0.01, 0.02, 8).reshape(4, 2)
    for threads in (1, 2, 3, 7):
        engine = CpuEngine([Learner(network, seed=5)], recipe, False, threads)
        losses = engine.run(data, [np.arange(333)], rates, 3)
        results.append(
            (losses, [a.tobytes() for a in engine.learners()[0].network.parameters().values()])
        )
    assert results[0][1] != [a.tobytes() for a in network.parameters().values()]
    assert all(result == results[0] for result in results)


def test_a_run_interrupted_between_its_pieces_leaves_no_loss_behind(monkeypatch):
    def interrupt(*timing):
        raise KeyboardInterrupt

    monkeypatch.setattr(plan, "_THREAD_WORK", 1)
    network, data = problem([7, 19, 3], 100)
    engine = CpuEngine([Learner(network)], Recipe("squared_error", "sum", 10), False, 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(engine.steppers[0]._tuner, "record", interrupt)
        engine.gradient(data)
    assert (
        engine.gradient(data)[0] == gradient_engine(network, "squared_error", 10).gradient(data)[0]
    )


def test_a_step_moves_only_the_vectors_of_the_levels_in_its_batch():
    network, data = embedded_problem(1, [50], 1, 40)
    recipe = Recipe("squared_error", "adam", 20, treatments={"vectors": Treatment(1, 0.1, 0.1)})
    engine = CpuEngine([Learner(network)], recipe, False, 1)
    for rows in (np.arange(20), np.arange(20, 40)):
        before = engine.learners()[0].network.first.vectors.copy()
        engine.run(data, [rows], np.full((1, 2), 0.01), 0)
        moved = (engine.learners()[0].network.first.vectors != before).reshape(50, 4).any(axis=1)
        assert set(np.flatnonzero(moved)) == set(data.x[rows, 1])


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_a_logit_past_the_range_of_exp_leaves_the_step_finite(loss):
    weights = [np.ones((1, 1), np.float32)]
    network = Network.of(weights, [np.zeros(1, np.float32)], ("exp",))
    data = Rows(np.array([[-200], [0], [200]], np.float32), np.ones((3, 1), np.float32))
    value, gradients = gradient_engine(network, loss, 3).gradient(data)
    assert np.isfinite(value)
    assert all(np.isfinite(array).all() for array in gradients.values())
    assert gradients["dense0.weights"] > 0  # both stray rows pull back
