from datetime import datetime

import numpy as np
import pytest

from rosenblatt import plot
from rosenblatt.inspection.explain import Explanation


@pytest.fixture
def explained():
    values = np.array([[0.1, -0.3, 0.0, 0.02, 0.01], [0.2, 0.1, 0.0, -0.05, 0.03]])
    data = [[1200.5, "$a$", None, datetime(2024, 1, 2), np.nan], [7.0, "b", None, np.nan, 1.0]]
    return Explanation(
        np.dstack([-values, values]),
        np.tile([0.6, 0.4], (2, 1)),
        np.array(data, object),
        ["income", "$^town$", "ref", "day", "age"],
        ["no", "yes"],
        "probability",
    )


def labels(ax):
    ax.figure.canvas.draw()
    return [label.get_text().replace("\\", "") for label in ax.get_yticklabels()]


def test_one_row_is_a_waterfall_from_the_base_value_to_the_prediction(explained):
    ax = plot.explanation(explained[0])
    assert labels(ax) == ["$^town$ = $a$", "income = 1,200.5", "day = 2024-01-02", "age is missing"]
    bars = [(bar.get_x(), bar.get_width()) for bar in ax.patches]
    np.testing.assert_allclose(bars, [(0.53, -0.3), (0.43, 0.1), (0.41, 0.02), (0.4, 0.01)])
    assert ax.get_xlabel() == "probability of yes"


def test_many_rows_are_a_beeswarm_with_the_least_columns_summed(explained):
    ax = plot.explanation(explained, output="no", most=2)
    assert labels(ax) == ["$^town$", "income", "2 other columns"]
    drawn = [sorted(dots.get_offsets()[:, 0]) for dots in ax.collections]
    np.testing.assert_allclose(drawn, [[-0.1, 0.3], [-0.2, -0.1], [-0.03, 0.02]])


def test_an_unknown_class_is_refused(explained):
    with pytest.raises(ValueError, match=r"one of \['no', 'yes'\]"):
        plot.explanation(explained, output=1)
