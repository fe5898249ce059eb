"""``rosenblatt demo``: the main job on a real table, or one of the classic experiments."""

import shlex
from argparse import Namespace
from itertools import count
from pathlib import Path

import polars as pl

from rosenblatt.cli import run_command
from rosenblatt.cli.arguments import make_parser
from rosenblatt.cli.console import say, show, show_table
from rosenblatt.tables.writing import write_batches

_FILES = ("tumours.csv", "new-tumours.csv", "model.safetensors", "report.html", "predictions.csv")
_NEW_ROWS = 100


def run(args: Namespace) -> None:
    if args.points is not None and args.name != "perceptron":
        raise ValueError("--points applies only to 'rosenblatt demo perceptron'.")
    folder = _new_folder() if args.out is None else Path(args.out)
    folder.mkdir(parents=True, exist_ok=True)
    if args.name == "table":
        _main_job(folder, args.seed or 0)
        return
    from rosenblatt import demos

    options = {name: vars(args)[name] for name in ("points", "seed")}
    experiment = getattr(demos, args.name.replace("-", "_"))
    experiment(folder, **{name: value for name, value in options.items() if value is not None})


def _new_folder() -> Path:
    """One that holds nothing of the user's to write over."""
    folders = (Path("rosenblatt-demo" + f"-{number}" * (number > 1)) for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _main_job(folder: Path, seed: int) -> None:
    from sklearn.datasets import load_breast_cancer

    table, new, model, report, predictions = (str(folder / name) for name in _FILES)
    data = load_breast_cancer()
    frame = pl.DataFrame(data.data, data.feature_names.tolist(), orient="row")
    frame = frame.with_columns(diagnosis=pl.Series(data.target_names[data.target]))
    frame = frame.sample(fraction=1, shuffle=True, seed=seed)
    write_batches(table, [frame[_NEW_ROWS:]])
    write_batches(new, [frame[:_NEW_ROWS]])
    say(f"Wrote scikit-learn's Wisconsin breast cancer table to {table}")
    say(f"and kept {_NEW_ROWS} of its rows apart in {new}")
    outputs = ["--out", model, "--report", report, *["--seed", str(seed)] * bool(seed)]
    for words in (
        ["fit", table, "--target", "diagnosis", *outputs],
        ["evaluate", model, new],
        ["predict", model, new, "--keep", "diagnosis", "--out", predictions],
    ):
        say()
        say(f"$ rosenblatt {shlex.join(words)}")
        run_command(make_parser().parse_args(words))
    first = pl.read_csv(Path(predictions).read_bytes(), n_rows=3, infer_schema=False)
    show("The first predictions:")
    show_table([first.columns, *first.rows()])
