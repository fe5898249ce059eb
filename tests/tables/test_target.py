import numpy as np
import pytest

from rosenblatt.tables.reading import read_typed
from rosenblatt.tables.target import study_target

RNG = np.random.default_rng(0)


@pytest.fixture
def study(tmp_path):
    def run(cells, name="y", task=None):
        (path := tmp_path / "t.csv").write_text(f"x,{name}\n" + "".join(f"1,{c}\n" for c in cells))
        return study_target(read_typed(path, target=name), task, ())

    return run


@pytest.mark.parametrize(
    ("cells", "name", "task"),
    [
        (["a", "b", "c"] * 9, "y", "classification"),
        ([-1, 1, 1], "y", "classification"),
        (RNG.integers(3, 10, 200), "quality", "classification"),
        (list(range(26)) * 30, "y", "classification"),
        (RNG.poisson(9, 500), "class", "classification"),
        (RNG.poisson(9, 500), "visits", "regression"),
        (np.repeat(range(10), [600, 170, 90, 50, 30, 20, 14, 9, 11, 6]), "visits", "regression"),
        (np.repeat(range(6), [500, 200, 90, 40, 15, 40]), "capped", "regression"),
        (np.repeat(range(9), [900, 15, 22, 22, 17, 10, 5, 2, 1]), "inflated", "regression"),
        (np.repeat(range(9), [14, 27, 28, 18, 9, 4, 1, 1, 1]), "goals", "regression"),
        (np.repeat(range(3), [900, 95, 5]), "claims", "regression"),
        (np.repeat(range(3), [900, 95, 5]), "fault_type", "classification"),
        (np.repeat(range(3), [600, 300, 100]), "y", "classification"),
        (np.repeat(range(5), [900, 30, 70, 8, 80]), "beat", "classification"),
        (np.repeat(range(7), [3, 22, 214, 284, 108, 19, 1]), "grade", "classification"),
        (np.repeat(range(1, 6), [500, 200, 90, 40, 15]), "stars", "classification"),
        (RNG.integers(18, 70, 5000), "age", "regression"),
        ([3, 5, 7, 9, 11, 13], "y", "regression"),
        ([0.5, 1, 1.5] * 20, "y", "regression"),
        (["$5", "$10", "$15"] * 20, "y", "regression"),
        (RNG.permutation(10**5)[:100], "price", "regression"),
    ],
)
def test_task(study, cells, name, task):
    assert study(cells, name).task == task


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["10", "2", "NA", "2"], [10, 2, None, 2]),
        (["yes", "YES", "yes", "No"], ["yes", "yes", "yes", "No"]),
        (["01", "02", "01"], ["01", "02", "01"]),
        (["1.0", "0.0", "1.0"], ["1.0", "0.0", "1.0"]),
    ],
)
def test_labels_keep_their_spelling(study, cells, labels):
    assert study(cells).values.to_list() == labels


@pytest.mark.parametrize(
    ("cells", "name", "message"),
    [
        (range(1, 51), "n", "'n' looks like an ID"),
        (RNG.permutation(10**5)[:50], "customer_id", "'customer_id' looks like an ID"),
        ([f"a{n}b" for n in range(50)], "key", "'key' looks like an ID"),
        ([1.5, 2.5, 1.8e300], "y", "line 4: the target 'y' is 1.8e"),
        ([7] * 30, "y", "is 7 in every row"),
        (["2024-01-31", "2024-02-29"], "y", "holds dates"),
    ],
)
def test_refusals(study, cells, name, message):
    with pytest.raises(ValueError, match=message):
        study(cells, name)


def test_the_task_can_be_forced(study):
    assert study(range(1, 51), task="regression").values.sum() == 1275
    assert study([0.5, 1.5, 2.5] * 5, task="classification").values[0] == "0.5"
