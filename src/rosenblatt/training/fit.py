"""From trained teams to a table model: blended, calibrated and scored."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rosenblatt.maths.heads import Quantities
from rosenblatt.model.network import Network
from rosenblatt.model.table import TableModel
from rosenblatt.training import linear
from rosenblatt.training.holdout import EVERY_FOLD
from rosenblatt.training.regression import finish_regression
from rosenblatt.training.setup import Setup
from rosenblatt.training.sources import Source
from rosenblatt.training.teams import (
    Team,
    common_folds,
    comparable,
    scored_rows,
    shares_of,
    tempered,
)
from rosenblatt.training.validation import mixed

_BARELY = 0.25  # of the planned steps


def _members(
    networks: list[list[Network]], shares: np.ndarray, straight: bool
) -> tuple[list[Network], np.ndarray]:
    sizes = list(map(len, networks))
    members = [one for some in networks for one in some]
    if straight:
        members = list(map(linear.extend_linear_range, members))
    return members, np.repeat(shares / sizes, sizes)


def _scoring_weights(setup: Setup, rows: np.ndarray) -> np.ndarray:
    """The tail counts for as much among the held-out rows as it does in the table."""
    weight, tail = setup.weight[rows], setup.tail[rows]
    if tail.all() or not tail.any():
        return weight
    odds = setup.weight[setup.tail].sum() / setup.weight[~setup.tail].sum()
    return weight * np.where(tail, odds * weight[~tail].sum() / weight[tail].sum(), 1.0)


def _time_notes(setup: Setup, teams: list[Team]) -> list[str]:
    """That the time limit left even the best-trained team far short of its steps, if so."""
    if setup.options.deadline is None or setup.options.model != "ensemble":
        return []
    if (done := max(team.steps_share for team in teams)) >= _BARELY:
        return []
    return [
        f"The model is barely trained: the time limit allowed {done:.2%} of the "
        "planned steps. Raise time_limit, or use fewer rows or columns."
    ]


def assemble(source: Source, teams: list[Team]) -> tuple[TableModel, dict[int, TableModel]]:
    """The model; and for each fold, the like model of the members that never saw its rows."""
    setup, teams = source.setup, [team for team in teams if team.members]
    calibrate = setup.options.model == "ensemble"
    teams = [tempered(setup, team) for team in teams] if calibrate else teams
    shares, trained = shares_of(setup, teams), list(teams)
    order = np.argsort(-shares, kind="stable")
    teams, shares = [t for t, share in zip(teams, shares, strict=True) if share], shares[shares > 0]
    folds, each = common_folds(setup, teams), comparable(setup, teams)
    # The table counts as linear if the linear model is the best alone.
    losses = [one.row_losses()[1].mean() for one in each]
    straight = bool(each) and teams[int(np.argmin(losses))].final is not None
    members, weights = _members([team.networks for team in teams], shares, straight)
    rows, validation = scored_rows(setup, folds), mixed(each, shares) if each else None
    head, distribution = setup.head, None
    if isinstance(head, Quantities):
        outputs = validation.outputs[0] if validation else None
        finish = partial(
            finish_regression, members=members, shares=weights, held=rows, outputs=outputs
        )
        head, distribution = source.on_sample(finish)
    curves = next(trained[at].curves for at in order if trained[at].curves)
    facts: dict[str, Any] = setup.facts | {"scores": {}, "curves": curves}
    facts["notes"] = setup.facts["notes"] + _time_notes(setup, trained)
    features = setup.schema.features
    facts["monotonic_cst"] = {features[at].column: way for at, way in setup.directions.items()}
    if validation:
        # The score is for the targets as they are, whatever training made of wild ones.
        validation = validation._replace(
            head=head, y=setup.y[rows], weight=_scoring_weights(setup, rows)
        )
        facts |= {
            "scores": validation.scores(facts["guess"], calibrate),
            "validation_rows": len(rows),
        }
        head = validation.calibrated_head() if calibrate else head
    whole = TableModel(setup.schema, setup.encoding, members, weights, head, distribution, facts)
    if setup.has_validation_rows:
        return whole, {EVERY_FOLD: whole}
    by_fold = {}
    for fold in (fold for fold in folds if len(setup.held(fold))):
        strangers = [[m.network.frozen() for m in team.members if m.fold == fold] for team in teams]
        members, weights = _members(strangers, shares, straight)
        encoding = replace(setup.encoding, derived=setup.inputs.derived_for(fold))
        by_fold[fold] = replace(whole, encoding=encoding, members=members, shares=weights)
    return whole, by_fold
