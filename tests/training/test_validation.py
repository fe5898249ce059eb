"""What two members that never saw a row say of a whole ensemble."""

import numpy as np
import pytest

from rosenblatt.maths.heads import Probabilities, Quantities
from rosenblatt.training.validation import HeldOut, blend, clearly_worse

RNG = np.random.default_rng(0)
Y = RNG.normal(size=(50_000, 1))


def pair(one, other, members=8):
    outputs = np.array([(one + other) / 2, one, other])
    return HeldOut(
        Quantities(np.zeros(1), np.ones(1)), outputs, Y, np.ones(len(Y)), 1 - 2 / members
    )


def losses(*offsets):
    return pair(*(np.full_like(Y, offset) for offset in offsets)).row_losses()


def test_two_members_foretell_the_error_of_eight():
    members = 0.7 * RNG.normal(size=(8, *Y.shape))
    validation, errors = pair(*members[:2]), members.mean(axis=0) - Y
    assert validation.scores(None)["rmse"][0] == pytest.approx(errors.std(), rel=0.01)


def test_the_temperature_undoes_overconfidence():
    logits = RNG.normal(size=(20_000, 3))
    y, loud = (logits + RNG.gumbel(size=logits.shape)).argmax(axis=1), np.exp(2 * logits)
    outputs = (loud / loud.sum(axis=1, keepdims=True))[None]
    head = HeldOut(Probabilities(np.arange(3)), outputs, y, np.ones(len(y)), 0).calibrated_head()
    assert head.inverse_temperature == pytest.approx(0.5, abs=0.03)


def test_unsettled_members_whose_errors_cancel_do_not_beat_settled_ones():
    early, late = losses(0.9, -0.5), losses(0.0, 0.0)
    assert early[1].mean() < late[1].mean() - 0.1
    assert not clearly_worse(late - early)


def test_a_real_rise_in_the_loss_is_noticed():
    assert clearly_worse(losses(0.3, 0.3) - losses(0.0, 0.0))


def test_independent_errors_are_weighted_by_their_inverse_variance():
    outputs = [Y + RNG.normal(0, scale, Y.shape) for scale in (1, 2)]
    assert blend([pair(x, x) for x in outputs]) == pytest.approx([0.8, 0.2], abs=0.02)
