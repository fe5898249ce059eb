"""When an ensemble's earlier weights are kept in place of its later ones."""

import numpy as np

from rosenblatt.training.calibration import HeldOut, clearly_worse

Y = np.random.default_rng(0).normal(size=(5000, 1))


def losses(*offsets):
    outputs = np.array([np.full_like(Y, offset) for offset in offsets])
    return HeldOut(outputs, Y, np.ones(len(Y)), 8).row_losses()


def test_unsettled_judges_whose_errors_cancel_do_not_beat_settled_ones():
    early, late = losses(0.9, -0.5), losses(0.0, 0.0)
    assert early[1].mean() < late[1].mean() - 0.1
    assert not clearly_worse(late - early)


def test_a_real_rise_in_the_loss_is_noticed():
    assert clearly_worse(losses(0.3, 0.3) - losses(0.0, 0.0))
