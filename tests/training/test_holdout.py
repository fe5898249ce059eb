import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rosenblatt.training.holdout import NO_FOLD, draw_folds


@given(rows=st.integers(1, 400), count=st.integers(1, 15), groups=st.integers(1, 60))
def test_no_group_straddles_a_fold_and_no_fold_takes_a_whole_class(rows, count, groups):
    rng = np.random.default_rng(0)
    group, classes = rng.integers(groups, size=rows) * 7, rng.integers(3, size=rows)
    folds = draw_folds(group, classes, count, 0.1, rng).sparing(group, classes)(group)
    for fold in range(count):
        assert not set(group[folds == fold]) & set(group[folds != fold])
        assert set(classes[folds != fold]) == set(classes)


def test_classes_are_held_out_in_proportion_but_for_one_of_a_single_row():
    classes, rows = np.repeat([0, 1, 2], [900, 100, 1]), np.arange(1001)
    hold_out = draw_folds(rows, classes, 8, 0.1, np.random.default_rng(0)).sparing(rows, classes)
    for fold in range(8):
        assert np.bincount(classes[hold_out(rows) == fold], minlength=3).tolist() == [90, 10, 0]
    assert (hold_out(rows + 2000) == NO_FOLD).all()


def test_groups_as_large_as_their_strata_reach_every_fold():
    group = np.repeat(np.arange(400), 50)
    folds = draw_folds(group, group // 2, 10, 0.1, np.random.default_rng(0))(group)
    assert np.bincount(folds).min() > 1000
