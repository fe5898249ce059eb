"""Check a GPU against the CPU engine, then time it beside PyTorch and JAX on the same device.

    python benchmarks/gpu.py [--device cuda:1] [WORKLOAD ...]

It exits with an error if the check fails. A missed target is only reported.
"""

import argparse
import os
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from unittest import mock

import numpy as np
import torch
from peers import RATE, WORKLOADS, Workload, jax_epochs, torch_epochs

from rosenblatt import TabularClassifier
from rosenblatt.backends import make_engine
from rosenblatt.backends.cpu.engine import CpuEngine
from rosenblatt.backends.cpu.runtime.threads import thread_count
from rosenblatt.model.learning import Learner, Recipe, Rows
from rosenblatt.model.network import Network
from rosenblatt.training.loop import Block, Loop
from rosenblatt.training.mlp.initialisation import initial_arrays

TARGET = 2.0  # times the fastest peer
ROUNDS = 9
UNROLLS = (5, 25)
TOLERANCE = 1e-4
ON_CPU = "Rosenblatt on the CPU"


def mlp(workload):
    """The learners, their recipe and their rows."""
    X, y = workload.data()
    names = ("relu",) * (len(workload.hidden) + 1)
    widths = [workload.features, *workload.hidden, workload.classes]
    arrays = initial_arrays(widths, names, "glorot", X.dtype, np.random.RandomState(0))
    learner = Learner(Network.of(*arrays, (*names[1:], "softmax")))
    return [learner], Recipe("log_loss", "adam", workload.batch), Rows(X, y.astype(np.int32))


def ensemble():
    """What `TabularClassifier` trains on a table of 12 numbers and 8 categories."""
    X, y = Workload(20, (), 2, 1, 51_200).data()
    table = {f"x{i}": x if i < 12 else np.round(3 * x) for i, x in enumerate(X.T)}
    model = TabularClassifier(categorical_features=list(table)[12:], random_state=0, n_jobs=1)
    # The fit is stopped at its first run of steps, to see what the engine was given.
    stop = mock.patch.object(CpuEngine, "run", autospec=True, side_effect=InterruptedError)
    with stop as run, suppress(InterruptedError):
        model.fit(table, y)
    engine, data, *_ = run.call_args.args
    return engine.learners(), engine.recipe, data


PROBLEMS = {name: partial(mlp, WORKLOADS[name]) for name in ("default", "deep")}
PROBLEMS["tabular"] = ensemble
PROBLEMS["large"] = partial(mlp, Workload(512, (1024, 1024), 10, 2048, 51_200))


def our_epochs(device, learners, recipe, data, rows):
    """The engine, and a function like the peers' that trains it on the first ``rows`` rows."""
    loop = Loop(make_engine(device, learners, recipe, False, thread_count(None)))
    rng = np.random.default_rng(0)

    def epoch():
        orders = [rng.permutation(rows) for _ in learners]
        return loop.epoch([Block(data, orders)], lambda steps: RATE).mean()

    return loop.engine, epoch


def disagreement(device, learners, recipe, data):
    """The largest difference from the CPU engine in losses and predictions over two short epochs.

    Each ends in a short batch. Dropout is off, since the two engines draw different masks.
    Adam's epsilon is raised, or it would turn the rounding in a tiny gradient into a whole step.
    """
    results = []
    for name in (device, "cpu"):
        plain = replace(recipe, dropout=0.0, embedding_dropout=0.0, epsilon=1e-4)
        engine, epoch = our_epochs(name, learners, plain, data, 3 * recipe.batch_size + 7)
        losses = [epoch(), epoch()]
        results.append(np.append(losses, engine.predict(data, [np.arange(500)] * len(learners))))
    return np.abs(results[0] - results[1]).max()


def interleaved(epochs, rows):
    """Rows a second in each one's median epoch, after two that compile and record."""
    first, seconds = {}, {name: [] for name in epochs}
    for name, epoch in epochs.items():
        first[name] = epoch()
        epoch()
    for _ in range(ROUNDS):
        for name, epoch in epochs.items():
            started = perf_counter()
            last = epoch()
            seconds[name].append(perf_counter() - started)
            if not last < first[name]:
                raise RuntimeError(f"{name} is not training: its loss rose to {last}.")
    return {name: rows / np.median(each) for name, each in seconds.items()}


def speeds(device, learners, recipe, data, share):
    """The peers get the same affine layers, but no embedding and no dropout: less work."""
    network, batch = learners[0].network, recipe.batch_size
    rows = max(1, int(share * len(data.y)) // batch) * batch
    hidden = [len(bias) for bias in network.biases[:-1]]
    X = data.x[:rows]
    if X.shape[1] != len(network.weights[0]):
        X = np.random.default_rng(0).standard_normal((rows, len(network.weights[0])), np.float32)
    given = (X, data.y[:rows], hidden, batch, device.removeprefix("torch:"))
    pytorch, jax = (partial(f, *given, members=len(learners)) for f in (torch_epochs, jax_epochs))
    epochs = {"Rosenblatt": our_epochs(device, learners, recipe, data, rows)[1]}
    epochs |= {"PyTorch": pytorch(), "PyTorch compiled": pytorch(compiled=True)}
    if device.startswith("cuda"):
        epochs["PyTorch, CUDA graph"] = pytorch(recorded=True)
        epochs["PyTorch compiled, CUDA graph"] = pytorch(compiled=True, recorded=True)
    epochs["JAX"] = jax()
    epochs |= {f"JAX, unrolled by {count}": jax(unroll=count) for count in UNROLLS}
    # Apart, so that its threads cannot hold up the others.
    on_cpu = {ON_CPU: our_epochs("cpu", learners, recipe, data, rows)[1]}
    return interleaved(epochs, rows) | interleaved(on_cpu, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "workloads", nargs="*", help=f"any of {', '.join(PROBLEMS)}; by default all"
    )
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--share", type=float, default=1.0, help="of each workload's rows to time")
    parser.add_argument("--check", action="store_true", help="check only, and time nothing")
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the GPU
    if unknown := set(options.workloads) - set(PROBLEMS):
        parser.error(f"there is no workload {min(unknown)!r}")
    problems = {name: PROBLEMS[name]() for name in options.workloads or PROBLEMS}
    for name, problem in problems.items():
        try:
            difference = disagreement(options.device, *problem)
        except ValueError as error:
            sys.exit(str(error))
        print(f"{name}: differs from the CPU engine by {difference:.1e}")
        if not difference < TOLERANCE:
            sys.exit(f"That is more than {TOLERANCE}.")
    if options.check:
        return
    on_gpu = options.device.startswith("cuda")
    hardware = torch.cuda.get_device_name(options.device) if on_gpu else "the CPU"
    print(f"Thousands of rows a second on {hardware}, with PyTorch {torch.__version__}")
    for name, problem in problems.items():
        found = speeds(options.device, *problem, options.share)
        ours = found.pop("Rosenblatt")
        ratio = ours / max(rate for peer, rate in found.items() if peer != ON_CPU)
        print(f"{name}: {ours / 1000:,.0f}, {ratio:.2f} times the fastest peer (target {TARGET:g})")
        for peer, rate in found.items():
            print(f"  {peer}: {rate / 1000:,.0f} ({ours / rate:.2f} times)")


if __name__ == "__main__":
    main()
