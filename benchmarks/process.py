"""Start-up, sharing the cores, and memory."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial

import joblib
from peers import WORKLOADS
from sklearn.model_selection import GridSearchCV
from timing import Result, race, seconds

from rosenblatt import MLPClassifier

FIRST_FIT = """
import time, numpy as np, sklearn.neural_network
started = time.perf_counter()
from rosenblatt import MLPClassifier
MLPClassifier(max_iter=1).fit(np.eye(40), np.arange(40) % 3).predict(np.eye(40))
print(time.perf_counter() - started)
"""


def start_up():
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"ROSENBLATT_CACHE_DIR": folder}

        def python(*arguments):
            command = [sys.executable, *arguments]
            return subprocess.run(
                command, env=environment, cwd=folder, capture_output=True, check=True
            )

        took = seconds(partial(python, "-c", FIRST_FIT))
        yield Result("First fit ever, whole process", 8, took, "s", at_most=True)
        took = float(python("-c", FIRST_FIT).stdout)
        detail = "import, fit and predict, beyond importing scikit-learn"
        yield Result("A later process", 1, took, "s", detail, at_most=True)
        with open(os.path.join(folder, "t.csv"), "w") as table:
            table.writelines(
                ["a,b,y\n", *(f"{i % 17},{'pq'[i % 2]},{i % 5 / 3}\n" for i in range(200))]
            )
        python("-m", "rosenblatt", "fit", "t.csv", "--target", "y")
        commands = {"--help": (0.3, []), "predict": (1.5, ["t.safetensors", "t.csv"])}
        for name, (limit, rest) in commands.items():
            took = race({name: partial(python, "-m", "rosenblatt", name, *rest)})[name]
            yield Result(f"`rosenblatt {name}`", limit, took, "s", at_most=True)


def _fit(X, y, n_jobs):
    warnings.simplefilter("ignore")  # in the worker too
    MLPClassifier((256, 256, 256), batch_size=256, max_iter=12, tol=0, n_jobs=n_jobs).fit(X, y)


def sharing():
    X, y = WORKLOADS["deep"].data()

    def search(outer, inner):
        model = MLPClassifier((256, 256, 256), batch_size=256, max_iter=22, tol=0, n_jobs=inner)
        GridSearchCV(model, {"alpha": [1e-4]}, cv=2, n_jobs=outer, refit=False).fit(X, y)

    def greedy():
        joblib.Parallel(2)(joblib.delayed(_fit)(X, y, -1) for _ in range(2))

    pairs = {
        "`GridSearchCV(n_jobs=-1)`": (partial(search, -1, None), partial(search, 1, 1)),
        "Two processes, each on every core": (greedy, lambda: [_fit(X, y, 1) for _ in range(2)]),
    }
    for work, (together, in_turn) in pairs.items():
        times = race({"together": together, "in turn": in_turn}, 1)
        yield Result(work, 1, times["in turn"] / times["together"], "× one thread, in turn")


def memory():
    X, y = WORKLOADS["default"]._replace(rows=1_000_000).data()
    model = MLPClassifier(max_iter=2)
    times = race({n: partial(model.fit, X[:n], y[:n]) for n in (100_000, 1_000_000)})
    tracemalloc.start()
    model.fit(X, y)
    share = 100 * tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    detail = "peak of traced allocations, row indices included"
    yield Result("Memory added by `fit`", 25, share, "% of the input", detail, at_most=True)
    yield Result(
        "Ten times the rows", 11, times[1_000_000] / times[100_000], "× the time", at_most=True
    )
