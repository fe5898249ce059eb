"""Training through the public ``fit``, beside scikit-learn, PyTorch and jitted JAX."""

import gzip
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
from peers import WORKLOADS, Workload, jax_epochs, torch_epochs
from sklearn import datasets, neural_network
from timing import CORES, Result, best, limited, race

from rosenblatt import MLPClassifier

EPOCHS = 10  # in one of our fits, whose checks and set-up are timed with them
TARGETS = {"online": 12, "small": 3, "default": 2, "deep": 1, "wide": 1}
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
WARM_SECONDS = 4
THREADS = sorted({1, CORES})


def _mlp(kind, work, epochs, **options):
    options |= {"max_iter": epochs, "n_iter_no_change": np.inf, "random_state": 0}
    return kind(work.hidden, batch_size=work.batch, **options)


def _torch(epoch, threads):
    torch.set_num_threads(threads)
    epoch()


def _repeat(fit, seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        fit()


def rates(work, X, y, epochs=EPOCHS, rounds=3, extra=None, warm=False, **options):
    """Rows a second for each contender, at its best thread count.

    With ``warm``, we first train a tiny network for long enough to compile its shape, as JAX does.
    """
    few = min(len(X), 100 * work.batch)  # the eager peers are slow, and their rate is steady
    few = len(X) if few > len(X) / 4 else few
    peer = {
        "activation": options.get("activation", "relu"),
        "solver": options.get("solver", "adam"),
    }
    contenders, rows = {}, {}

    def enter(name, function, count):
        contenders[name], rows[name] = function, count

    enter("ours", partial(_mlp(MLPClassifier, work, epochs, **options).fit, X, y), epochs * len(X))
    _repeat(contenders["ours"], WARM_SECONDS * (warm and work.batch == 1 and work.features < 100))
    for unroll in (1, 5) if work.batch == 1 and work.features < 100 else (1,):
        enter(
            f"JAX {unroll}",
            jax_epochs(X, y, work.hidden, work.batch, unroll=unroll, **peer),
            len(X),
        )
    labels = np.append(y[: few - 1], y.max())
    epoch = torch_epochs(X[:few], labels, work.hidden, work.batch, **peer)
    for threads in THREADS:
        if peer["activation"] in ("relu", "tanh", "logistic"):
            fit = partial(
                _mlp(neural_network.MLPClassifier, work, 1, **options).fit, X[:few], labels
            )
            enter(f"scikit-learn {threads}", limited(fit, threads), few)
    for name, (function, count) in (extra or {}).items():
        enter(name, function, count)
    for threads in THREADS:
        enter(f"PyTorch {threads}", partial(_torch, epoch, threads), few)
    enter("pause", partial(time.sleep, 0.15), 1)  # lets the peers' threads stop spinning
    each = {name: took / rows[name] for name, took in race(contenders, rounds).items()}
    names = {name.rstrip("0123456789 ") for name in each} - {"pause"}
    return {name: 1 / best(each, name) for name in names}


def _named(name, work, X, y):
    layers = [a * b for a, b in pairwise([work.features, *work.hidden, work.classes])]
    flops = 2 * (3 * sum(layers) - layers[0])  # no error flows back into the input
    square = np.ones((2048, 2048), np.float32)
    alone = partial(_mlp(MLPClassifier, work, EPOCHS, n_jobs=1).fit, X, y)
    extra = {"alone": (alone, EPOCHS * len(X)), "NumPy": (lambda: square @ square, 2 * 2048**3)}
    rate = rates(work, X, y, extra=extra, warm=True)
    others = ", ".join(
        f"{key} {rate[key] / 1e3:,.0f}" for key in ("JAX", "PyTorch", "scikit-learn")
    )
    detail = (
        f"{rate['ours'] / 1e3:,.0f}k rows/s ({rate['alone'] / 1e3:,.0f} on one thread); {others}"
    )
    yield Result(
        f"Training, {name}", TARGETS.get(name, 1), rate["ours"] / rate["JAX"], "× JAX", detail
    )
    if TARGETS.get(name, 1) == 1:
        detail = f"{rate['ours'] * flops / 1e9:.0f} of {rate['NumPy'] / 1e9:.0f} GFLOP/s"
        share = 100 * rate["ours"] * flops / rate["NumPy"]
        yield Result(f"Training, {name}", 80, share, "% of NumPy's product", detail)


def named():
    for name, work in WORKLOADS.items():
        yield from _named(name, work, *work.data())


def _images(part):
    def read(name, header):
        return np.frombuffer(
            gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header
        )

    X = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784) / np.float32(255)
    return X, read(f"{part}-labels-idx1-ubyte.gz", 8).astype(int)


def fashion():
    if not FASHION.is_dir():
        print(f"Skipped Fashion-MNIST: it is not in {FASHION}.")
        return
    work, (X, y) = WORKLOADS["wide"], _images("train")
    accuracy = _mlp(MLPClassifier, work, EPOCHS).fit(X, y).score(*_images("t10k"))
    yield from _named(f"Fashion-MNIST ({accuracy:.1%} right after {EPOCHS} epochs)", work, X, y)


def shapes(count=16, seed=0, show=False):
    """Widths and batches drawn evenly on a log scale."""
    rng, ratios = np.random.default_rng(seed), {}

    def draw(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    for _ in range(count):
        widths = [draw(2, 2048) for _ in range(rng.integers(2, 5))]
        classes, batch = draw(2, 100), draw(1, 4096)
        weights = sum(a * b for a, b in pairwise([*widths, classes])) + 2000
        steps = int(np.clip(1e9 / weights / (batch + 30), 4, 200_000 // batch))
        work = Workload(widths[0], tuple(widths[1:]), classes, batch, steps * batch)
        dtype = rng.choice([np.float32, np.float64])
        options = {
            "activation": str(rng.choice(["relu", "tanh", "logistic", "gelu", "silu"])),
            "solver": str(rng.choice(["adam", "sgd"])),
        }
        X, y = work.data(dtype)
        rate = rates(work, X, np.unique(y, return_inverse=True)[1], 5, 2, **options)
        name = f"{'-'.join(map(str, [*widths, classes]))}, batch {batch}, {dtype.__name__}"
        name += ", {activation}, {solver}".format(**options)
        ratios[name] = rate.pop("ours") / max(rate.values())
        if show:
            print(f"{ratios[name]:6.2f} times {max(rate, key=rate.get)}: {name}", flush=True)
    worst = min(ratios, key=ratios.get)
    detail = f"median {np.median(list(ratios.values())):.1f}; the worst is {worst}"
    yield Result(f"Worst of {count} random shapes", 1, ratios[worst], "× the fastest peer", detail)


def corners():
    """The smallest and the largest shapes, which a random draw seldom meets."""
    for width, batch, rows in [
        (2, 1, 50_000),
        (2, 4096, 196_608),
        (2048, 1, 40),
        (2048, 4096, 8192),
    ]:
        work = Workload(width, (width,), 2, batch, rows)
        rate = rates(work, *work.data(), 5, 2, warm=True, solver="sgd")
        ours, peer = rate.pop("ours"), max(rate, key=rate.get)
        name = f"Widths of {width:,}, batch {batch:,}"
        target, detail = 2 if width == 2 else 1, f"SGD, against {peer}"
        yield Result(name, target, ours / rate[peer], "× the fastest peer", detail)


def digits():
    """Default parameters, so both sides take the same steps and stop after the same epoch."""
    X, y = datasets.load_digits(return_X_y=True)
    for dtype, target in [(np.float32, 5), (np.float64, 3)]:
        contenders = {"ours": partial(MLPClassifier(random_state=0).fit, X.astype(dtype), y)}
        for threads in THREADS:
            fit = partial(neural_network.MLPClassifier(random_state=0).fit, X.astype(dtype), y)
            contenders[f"theirs {threads}"] = limited(fit, threads)
        times = race(contenders | {"pause": partial(time.sleep, 0.15)})
        ratio = best(times, "theirs") / times["ours"]
        yield Result(f"Digits, defaults, {dtype.__name__}", target, ratio, "× scikit-learn")


def sparse():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array(
        (2000, 100_000), density=0.001, format="csr", dtype=np.float32, rng=rng
    )
    work, y = Workload(100_000, (100,), 2, 200, 2000), rng.integers(2, size=2000)
    kinds = {"ours": MLPClassifier, "theirs": neural_network.MLPClassifier}
    times = race({name: partial(_mlp(kind, work, 2).fit, X, y) for name, kind in kinds.items()}, 1)
    yield Result(
        "Sparse MLP, 100,000 columns", 3, times["theirs"] / times["ours"], "× scikit-learn"
    )
