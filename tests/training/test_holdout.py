import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rosenblatt.training.calibration import HeldOut
from rosenblatt.training.holdout import ring


@given(rows=st.integers(1, 400), members=st.integers(1, 30), groups=st.integers(1, 60))
def test_no_group_straddles_a_hold_out_and_every_member_has_rows(rows, members, groups):
    rng = np.random.default_rng(0)
    group = rng.integers(groups, size=rows)
    held = ring(rows, members, 0.1, rng, groups=group)
    unseen = [held.held_by(member) for member in range(members)]
    for part in unseen:
        assert len(part) < rows
        assert not set(group[part]) & set(np.delete(group, part))
    # A member that outputs row numbers shows that outputs are matched with their rows.
    assert (held.arrange([part[:, None] for part in unseen])[:, :, 0] == held.rows).all()


def test_classes_are_held_out_in_proportion_but_for_one_of_a_single_row():
    classes = np.repeat([0, 1, 2], [900, 100, 1])
    held = ring(1001, 8, 0.1, np.random.default_rng(0), classes)
    for member in range(8):
        assert np.bincount(classes[held.held_by(member)], minlength=3).tolist() == [90, 10, 0]


def test_two_judges_foretell_the_error_of_eight_members():
    rng = np.random.default_rng(0)
    y, members = rng.normal(size=(50_000, 1)), 2 * rng.normal(size=(8, 50_000, 1))
    verdict, errors = HeldOut(members[:2], y, np.ones(len(y)), 8), members.mean(axis=0) - y
    assert verdict.errors()[0] == pytest.approx((errors**2).mean(), rel=0.03)
    assert (np.abs(errors) < verdict.residuals()[45_000]).mean() == pytest.approx(0.9, abs=0.015)


def test_sharpness_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3))
    y, loud = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), np.exp(2 * logits)
    verdict = HeldOut((loud / loud.sum(axis=1, keepdims=True))[None], y, np.ones(len(y)), 1)
    assert verdict.sharpness() == pytest.approx(0.5, abs=0.03)
