import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from rosenblatt.interactive import two_columns
from rosenblatt.interactive.problem import Problem
from rosenblatt.interactive.settings import Settings
from rosenblatt.interactive.table import Table

X = np.array([[1, 5, 0], [2, 6, 0], [np.nan, 7, 0], [4, 8, 0], [5, 9, 0]])


@pytest.mark.parametrize(
    "given",
    [X, X.tolist(), sparse.csr_matrix(X), pd.DataFrame(X).convert_dtypes(), pl.DataFrame(X)],
)
def test_any_kind_of_table(given):
    points, targets = two_columns(given, [0, 1, 0, 1, 0], (1, 0))
    assert points.tolist() == [[5, 1], [6, 2], [8, 4], [9, 5]]
    assert targets.tolist() == [0, 1, 1, 0]
    assert sorted(Table(given, [0, 1, 0, 1, 0]).offered) == [0, 1]


@pytest.mark.parametrize(
    ("y", "names"),
    [
        (["a", None, "a", "b", "b"], ["a", "b"]),
        (["a", np.nan, "a", "b", "b"], ["a", "b"]),
        (np.array([[0.5], [np.inf], [0.5], [2], [2]]), ["0.5", "2"]),
        (pd.Series([1, None, 1, 10, 10], dtype="Int64"), ["1", "10"]),
        (pd.Series([False, None, False, True, True], dtype="boolean"), ["false", "true"]),
        (pd.Series(["a", None, "a", "b", "b"], dtype="category"), ["a", "b"]),
        (pl.Series(["a", None, "a", "b", "b"], dtype=pl.Categorical), ["a", "b"]),
    ],
)
def test_any_kind_of_target(y, names):
    problem = Problem(Settings("table", test_share=0.0), Table(X, y))
    assert (problem.class_names, problem.y.tolist()) == (names, [0, 1, 1])
    assert problem.shown.tolist() == [[1, 5], [4, 8], [5, 9]]


@pytest.mark.parametrize("regresses", [False, True])
def test_the_most_telling_columns_come_first(regresses):
    rng = np.random.default_rng(0)
    noise, weak, strong = rng.normal(size=(3, 400))
    y = weak + 3 * strong
    frame = pl.DataFrame({"noise": noise, "text": ["a", "b"] * 200, "weak": weak, "strong": strong})
    table = Table(frame, y if regresses else y > 0)
    assert (table.regresses, table.offered) == (regresses, [3, 2, 0])


@pytest.mark.parametrize(
    ("given", "y", "message"),
    [
        (X[:, 1:], [0, 1, 0, 1, 0], "two numeric columns that vary.* has 1"),
        (X[:, 0], [0, 1, 0, 1, 0], "rows and columns"),
        (X, [0, 1], "X has 5 rows, but y has 2"),
        (X, ["a"] * 5, "fewer than two values"),
        (X[:0], [], "fewer than two values"),
        (X, [0, 0, 1, 0, 0], "rows that have both 'x.' and 'x.'"),
        (X, pl.Series([[1]] * 5), "not classes or numbers"),
        (X * 1e300, [0, 1, 0, 1, 0], "too large to scale"),
        (np.eye(9), list("abcdefghi"), "9 classes.* at most 8"),
    ],
)
def test_an_unusable_table_says_why(given, y, message):
    table = Table(given, y)
    with pytest.raises(ValueError, match=message):
        Problem(Settings("table", columns=tuple(table.offered[:2])), table)
