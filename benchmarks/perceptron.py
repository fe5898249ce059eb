"""Time `Perceptron.fit` beside scikit-learn's: the same passes over the same rows, in turn."""

from time import perf_counter

import numpy as np
from scipy import sparse
from sklearn import linear_model

from rosenblatt import Perceptron

PASSES = 5
ROUNDS = 3


def labelled(X, n_classes, rng):
    """Label rows by a noisy linear rule, so that mistakes and their updates never end."""
    scores = X @ rng.normal(size=(X.shape[1], n_classes))
    return X, (scores + 0.3 * scores.std() * rng.normal(size=scores.shape)).argmax(axis=1)


def speedup(X, y):
    """Divide scikit-learn's best time, on one thread or on all, by ours."""
    options = {"max_iter": PASSES, "tol": None}
    models = [Perceptron(**options)]
    models += [linear_model.Perceptron(n_jobs=n_jobs, **options) for n_jobs in (1, -1)]
    seconds = np.empty((ROUNDS, len(models)))
    for round_, index in np.ndindex(seconds.shape):
        started = perf_counter()
        models[index].fit(X, y)
        seconds[round_, index] = perf_counter() - started
        if models[index].n_iter_ != PASSES:
            raise RuntimeError("A model stopped early, so the times cannot be compared.")
    ours, *theirs = seconds.min(axis=0)
    return min(theirs) / ours


def rows() -> list[tuple[str, float, float]]:
    """Return each workload's name, its target ratio and the measured ratio."""
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(100_000, 100))
    wide = sparse.random_array((100_000, 100_000), density=0.001, format="csr", rng=rng)
    return [
        ("Perceptron.fit, 2 classes", 2.0, speedup(*labelled(dense, 2, rng))),
        ("Perceptron.fit, 10 classes", 6.0, speedup(*labelled(dense, 10, rng))),
        ("Perceptron.fit, sparse, 2 classes", 3.0, speedup(*labelled(wide, 2, rng))),
        ("Perceptron.fit, sparse, 10 classes", 3.0, speedup(*labelled(wide, 10, rng))),
    ]


if __name__ == "__main__":
    for name, target, measured in rows():
        print(f"{name:36} {measured:5.1f} times scikit-learn (target {target:g})")
