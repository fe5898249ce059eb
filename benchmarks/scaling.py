"""The figures of docs/scaling.md.

    python benchmarks/scaling.py stream             # streaming against memory: loss and speed
    python benchmarks/scaling.py capped FOLDER      # 20 million rows under a memory cap (Linux)
    python benchmarks/scaling.py accuracy TABLES    # two workers against one machine, real tables
    python benchmarks/scaling.py workers            # two workers against one: speed, and a kill

Workers are processes on this machine, with a thread each. Where a table would fit, the paths for
larger ones are taken by lowering the memory budget.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

import rosenblatt
from rosenblatt import TabularClassifier, TabularRegressor

PART_ROWS = 500_000


def synthetic(rows, seed):
    """Fifteen numbers and a category, with a noisy, nonlinear class in ``y``."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((15, rows)).round(2)
    kind = rng.integers(50, size=rows)
    logit = x[0] * x[1] + np.sin(2 * x[2]) + np.abs(x[3]) - 0.8 + x[4:9].sum(axis=0) / 3
    y = logit + np.cos(kind) * x[9] + rng.logistic(size=rows) > 0
    columns = {f"x{at}": column for at, column in enumerate(x)}
    return pl.DataFrame(columns | {"kind": pl.Series([f"k{k}" for k in range(50)])[kind], "y": y})


def loss(model, test, target="y"):
    if is_classifier(model):
        chosen = model.predict_proba(test)[test[target].to_numpy()[:, None] == model.classes_]
        return -np.log(chosen.clip(1e-7)).mean()
    return root_mean_squared_error(test[target], model.predict(test))


def timed(function, *args):
    began = time.perf_counter()
    return function(*args), time.perf_counter() - began


def streamed(model, frame, target, budget):
    with patch("rosenblatt.tables.memory.memory_budget", lambda: budget):
        return model.fit(frame.lazy(), target)


@contextmanager
def workers(count):
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=count, silence_logs=50, **options) as cluster,
        Client(cluster) as client,
    ):
        # Each worker imports the libraries and loads the kernels before anything is timed.
        model = TabularClassifier(effort="fast", n_members=2)
        on_cluster(model, loaded(synthetic(2000, 0), client), "y", client)
        yield client


def loaded(frame, client):
    """The table in eight partitions on the workers."""
    import dask.dataframe as dd
    from distributed import wait

    wait(parts := client.persist(dd.from_pandas(frame.to_pandas(), npartitions=8)))
    return parts


def on_cluster(model, parts, target, client, budget=None):
    """With a ``budget``, the workers seem to have no more memory than that."""
    from rosenblatt.dask.cluster import Cluster

    cluster = Cluster(client)
    cluster.budget = budget or cluster.budget
    with patch("rosenblatt.dask.fitting.Cluster", lambda _: cluster):
        return rosenblatt.dask.fit(model, parts, target, client)


def stream(args):
    frame, test = synthetic(args.rows, 0).sort("y"), synthetic(200_000, 1)
    model = TabularClassifier(effort=args.effort, random_state=0)
    clone(model).fit(test[:200], "y")
    whole, whole_seconds = timed(clone(model).fit, frame.drop("y"), frame["y"])
    parted, seconds = timed(streamed, clone(model), frame, "y", 200 * args.rows)
    print(f"in memory: loss {loss(whole, test):.4f}, {whole_seconds:.1f} s")
    print(f"streamed:  loss {loss(parted, test):.4f}, {seconds:.1f} s")
    print(f"speed {whole_seconds / seconds:.0%}")


def capped(args):
    """Writes the table into the folder unless it is there, and then only fits on the next call."""
    import resource

    folder, parts = args.folder / "table", args.rows // PART_ROWS
    if not folder.exists():
        folder.mkdir(parents=True)
        for part in range(parts):  # the whole folder is sorted by class
            for value, rows in synthetic(PART_ROWS, 2 + part).group_by("y"):
                rows.write_parquet(folder / f"{int(value[0])}-{part}.parquet")
        print(f"Wrote {folder}. Run this again to fit.")
        return
    cap, out = args.cap * 10**6, args.folder / "model.safetensors"
    command = [sys.executable, "-m", "rosenblatt", "fit", folder, "--target", "y", "--out", out]
    command += [
        "--effort",
        args.effort,
        *(["--time-limit", args.time_limit] * bool(args.time_limit)),
    ]
    limited = ["sh", "-c", f'ulimit -d {cap // 1024} && exec "$@"', "sh", *map(str, command)]
    _, seconds = timed(subprocess.check_call, limited)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    size = synthetic(PART_ROWS, 0).estimated_size() * parts
    model = rosenblatt.load(out)
    epochs = model.model_.facts["curves"]["epochs"][-1]
    print(f"table {size / 1e6:.0f} MB, cap {cap / 1e6:.0f} MB, peak resident {peak / 1e6:.0f} MB")
    print(f"{seconds:.0f} s, {epochs:.2f} epochs, loss {loss(model, synthetic(200_000, 1)):.4f}")


def accuracy(args):
    """Each loss divided by that of one machine, on the usual fifth of the rows."""
    index = sorted(json.loads((args.tables / "index.json").read_text()), key=lambda t: -t["rows"])
    with workers(2) as client:
        for entry in [t for t in index if t["name"] in args.only] or index[:3]:
            frame = pl.read_csv(args.tables / entry["file"], infer_schema_length=None)
            target = entry["target"]
            train, test = train_test_split(frame, test_size=0.2, random_state=0)
            kind = TabularRegressor if entry["task"] == "regression" else TabularClassifier
            model = kind(categorical_features=entry["categorical"], random_state=args.seed)
            model.set_params(n_members=args.members, effort=args.effort)
            ordered, budget = train.sort(target), 400 * len(train)
            base = loss(clone(model).fit(train, target), test, target)
            fits = {
                "members, sorted": (on_cluster, loaded(ordered, client), target, client),
                "rounds": (on_cluster, loaded(train, client), target, client, budget),
                "rounds, sorted": (on_cluster, loaded(ordered, client), target, client, budget),
                "streamed, sorted": (streamed, ordered, target, budget),
            }
            print(f"{entry['name']}: one machine {base:.4g}")
            for name, (fit, *given) in fits.items():
                if args.members != 1 or name.startswith("rounds"):
                    print(f"  {name}: {loss(fit(clone(model), *given), test, target) / base:.3f}")


@contextmanager
def killing(client, delay):
    victim = next(iter(client.run(os.getpid).values()))
    timer = threading.Timer(delay, os.kill, (victim, signal.SIGKILL))
    timer.start()
    yield
    timer.cancel()
    assert victim not in client.run(os.getpid).values(), "the fit ended before the kill"


def speed(args):
    frame, test = synthetic(args.rows, 0).sort("y"), synthetic(200_000, 1)
    model = TabularClassifier(effort=args.effort, n_members=args.members, random_state=0)
    budget, seconds = 200 * args.rows if args.rounds else None, 0.0
    for count in (1, 2):
        with workers(count) as client:
            parts = loaded(frame, client)
            for kill in (False, True)[: 1 + (count == 2 and args.kill)]:
                with killing(client, seconds / 2) if kill else nullcontext():
                    fitted, seconds = timed(on_cluster, clone(model), parts, "y", client, budget)
                label = f"{count} worker(s){', one killed half way' * kill}"
                print(f"{label}: loss {loss(fitted, test):.4f}, {seconds:.1f} s")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)

    def command(name, run, rows=None):
        subparser = commands.add_parser(name)
        subparser.set_defaults(run=run)
        if rows:
            subparser.add_argument("--rows", type=int, default=rows)
            subparser.add_argument("--effort", default="fast")
        return subparser.add_argument

    command("stream", stream, 1_500_000)
    add = command("capped", capped, 20_000_000)
    add("folder", type=Path)
    add("--cap", type=int, default=1200, help="megabytes")
    add("--time-limit", type=float)
    add = command("accuracy", accuracy)
    add("tables", type=Path, help="a folder of tables with an index.json")
    add("--only", nargs="+", default=[])
    add("--members", type=int, help="with 1, the two workers' replicas are averaged")
    add("--effort", default="fast")
    add("--seed", type=int, default=0)
    add = command("workers", speed, 1_500_000)
    add("--members", type=int, default=2)
    add("--rounds", action="store_true", help="as for a table that fits no worker")
    add("--kill", action="store_true")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Sending large graph")  # the tables start in this process
    args.run(args)


if __name__ == "__main__":
    main()
