"""A perceptron finds a line between two classes, by gradient descent on its criterion."""

from pathlib import Path

from rosenblatt import Perceptron, datasets, plot
from rosenblatt.demos.album import Album, Folder

ITERATIONS = 100


def perceptron(folder: Folder = ".", points: int = 30, seed: int | None = 1) -> list[Path]:
    """Learn a random line from labelled points with the batch rule."""
    X, y, line = datasets.random_line(points, random_state=seed)
    album = Album(folder)
    model = Perceptron(rule="batch", eta0=0.02, max_iter=ITERATIONS, tol=None, keep_history=True)
    model.fit(X, y, coef_init=[1, 1], intercept_init=1)

    print(f"{points} points, labelled by a random line. Weights and bias start at 1; rate 0.02.")
    print("iteration  criterion  mistakes")
    curves = zip(model.criterion_curve_, model.mistakes_curve_, strict=True)
    for iteration, (criterion, mistakes) in enumerate(curves, start=1):
        print(f"{iteration:9}  {criterion:9.4f}  {mistakes:8}")
    wrong = (model.predict(X) != y).sum()
    if wrong:
        print(
            f"{ITERATIONS} iterations were not enough: {wrong} of {points} points on the wrong "
            "side. A line does separate them, so more iterations would find one."
        )
    else:
        print(f"All {points} points are on the right side after {model.n_iter_} iterations.")
    w1, w2 = model.coef_[0]
    print("Learned line:", _equation(w1, w2, model.intercept_[0]))
    print("True line:   ", _equation(*line))

    with album.figure("perceptron.png", (10.5, 4), panels=2) as (left, right):
        plot.decision_regions(model, X, y, true_line=line, ax=left)
        plot.learning_curve(model, ax=right)
    with album.file("perceptron.gif") as path:
        plot.animate(model, X, y, path, true_line=line)
    return album.paths


def _equation(w1: float, w2: float, bias: float) -> str:
    """Write a line with weights of length one, so that two lines can be compared."""
    length = (w1**2 + w2**2) ** 0.5 or 1
    return f"{w1 / length:+.3f} x1 {w2 / length:+.3f} x2 {bias / length:+.3f} = 0"
