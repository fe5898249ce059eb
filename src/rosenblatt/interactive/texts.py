"""The words on the page, as HTML. Whatever may come from the user is escaped here."""

from html import escape
from math import isnan

import numpy as np

from rosenblatt.estimators.tracing import trace
from rosenblatt.interactive.run import Run
from rosenblatt.interactive.views import MARKERS, TEST, TRAIN
from rosenblatt.plot import style


def status(run: Run) -> str:
    """How far the run has come, and how well it does."""
    last, passes = run.history[-1], run.steps // len(run.batches)
    parts = [f"<span>Step <b>{run.steps:,}</b> · pass <b>{passes:,}</b></span>"]
    for name, colour, loss, wrong in (
        ("Training", TRAIN, last.train_loss, last.train_wrong),
        ("Test", TEST, last.test_loss, last.test_wrong),
    ):
        figures = [] if isnan(loss) else [f"loss <b>{loss:.3g}</b>"]
        figures += [] if isnan(wrong) else [f"<b>{wrong:.0%}</b> wrong"]
        if figures:
            parts.append(f"<span>{_sign('━', colour)} {name}: {', '.join(figures)}</span>")
    return f"<div class='row'>{' '.join(parts)}</div>"


def message(text: str, kind: str) -> str:
    return f"<p class='message {kind}' role='status'>{escape(text)}</p>" if text else ""


def outcome(run: Run) -> str:
    """Say that a run has ended by itself, if it has."""
    if run.diverged:
        return message(
            f"Training diverged after {run.steps:,} steps: the loss grew without bound. Lower "
            f"the rate, which is {run.rate:g}.",
            "bad",
        )
    if run.converged:
        return message(
            "Converged: with no mistake left to learn from, the weights stay as they are.",
            "good",
        )
    return ""


def legend(run: Run) -> str:
    problem = run.problem
    keys = [
        f"{_sign(sign, style.colour(at))} {escape(name)}"
        for at, (name, sign) in enumerate(zip(problem.class_names, MARKERS.values(), strict=False))
    ]
    if problem.table is not None and problem.classes is None:
        keys += [f"{_sign('●', style.NEGATIVE)} low", f"{_sign('●', style.POSITIVE)} high"]
    if problem.table is not None:
        keys.insert(0, f"<b>{escape(problem.table.target_name)}</b>")
    keys += [f"{_sign('━', TRAIN)} prediction"] * problem.curve
    keys += ["hollow: test point"] * bool(len(problem.test))
    keys += ["╌ true line"] * (problem.line is not None)
    keys += ["◯ next step"] * (len(run.batches) > 1)
    if problem.table is not None:
        rows = len(problem.y) - len(run.settings.added)
        keys.append(f"{rows:,} of {problem.table.n_rows:,} rows, standardised as x1 and x2")
    return "<div class='row small'>" + " ".join(f"<span>{key}</span>" for key in keys) + "</div>"


def arithmetic(run: Run, point: int, chosen: bool) -> str:
    """One point's pass through the present weights, and the step that it asks for."""
    problem, settings = run.problem, run.settings
    where = ", ".join(f"{value:.4g}" for value in problem.shown[point])
    which = "the point that you clicked" if chosen else "the next step's point"
    if not chosen and len(run.next_batch) > 1:
        which = "the first point of the next step"
    note = "The update is the one that this point makes on its turn."
    if point in problem.test:
        note = "It is a test point, so training never makes this update."
    elif len(run.batches) < len(problem.train):
        joins = "adds up" if run.perceptron else "averages"
        note = f"The update is for this point alone; a real step {joins} those of its batch."
    if not run.perceptron and (settings.optimiser != "sgd" or settings.penalty):
        note += " It shows plain SGD, with no momentum, Adam or penalty."
    with np.errstate(all="ignore"):
        sections = list(trace(run.model, problem.X[point], problem.y[point]).sections(run.rate))
    blocks = []
    for title, lines in sections:
        name, _, formula = title.partition(":  ")
        body = escape("\n".join(lines))
        blocks.append(f"<h3>{escape(name)} <code>{escape(formula)}</code></h3><pre>{body}</pre>")
    return (
        f"<p>For {which}, ringed in bold at ({where}). {note}</p>"
        f"<div class='sums' tabindex='0'>{''.join(blocks)}</div>"
    )


def code(run: Run) -> str:
    return f"<pre class='code'>{escape(run.script())}</pre>"


def _sign(character: str, colour: str) -> str:
    return f"<i style='color: {colour}'>{character}</i>"
