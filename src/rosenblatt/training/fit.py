"""The one fit of a table model: teams trained on a source, blended, calibrated and scored."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rosenblatt.maths.heads import Quantities
from rosenblatt.model.network import Network
from rosenblatt.model.table import TableModel
from rosenblatt.training import linear
from rosenblatt.training.holdout import EVERY_FOLD, is_held
from rosenblatt.training.setup import Setup
from rosenblatt.training.sources import Source
from rosenblatt.training.teams import Team, held_out, train
from rosenblatt.training.validation import blend, mixed

_MOST_RESIDUALS = 20_000


def train_ensemble(source: Source, teams: list[Team], report: Callable[[float], None]) -> None:
    """Add to ``teams``, which are fit for `assemble` after an interruption too."""
    setup, settings = source.setup, source.setup.settings
    folds = [member // 2 for member in range(settings.members)]
    teams.append(Team(settings))
    train(
        source,
        teams[0],
        folds,
        np.random.default_rng([setup.options.seed, 1]),
        source.threads,
        report,
    )
    if settings.linear and linear.is_affordable(setup) and held_out(setup, teams[0].members):
        teams.append(source.on_sample(partial(linear.linear_team, folds=sorted(set(folds)))))


def assemble(setup: Setup, teams: list[Team]) -> tuple[TableModel, dict[int, TableModel]]:
    """The model; and for each fold, the like model of the members that never saw its rows."""
    each = [one for team in teams if (one := held_out(setup, team.members))]
    shares = blend(each) if len(each) > 1 else np.ones(1)
    facts = setup.facts | {"scores": {}, "curves": teams[0].curves}
    head, residuals = setup.head, np.zeros((0, 1))
    if each:
        validation, calibrate = mixed(each, shares), setup.options.model == "ensemble"
        head = validation.calibrated_head() if calibrate else head
        facts["scores"] = validation.scores(facts["guess"], calibrate)
        facts["validation_rows"] = len(validation.y)
        if isinstance(head, Quantities):
            residuals = validation.residuals(_MOST_RESIDUALS)

    def model(networks: list[list[Network]]) -> TableModel:
        sizes = list(map(len, networks))
        members = [
            linear.extend_linear_range(network, share)
            for some, share in zip(networks, shares, strict=True)
            for network in some
        ]
        weights = np.repeat(shares / sizes, sizes)
        return TableModel(setup.schema, setup.encoding, members, weights, head, residuals, facts)

    whole = model([team.networks for team in teams])
    if (setup.folds == EVERY_FOLD).any():
        return whole, {EVERY_FOLD: whole}
    return whole, {
        fold: model(
            [[m.network.frozen() for m in team.members if m.fold == fold] for team in teams]
        )
        for fold in {member.fold for member in teams[0].members}
        if is_held(setup.folds, fold).any()
    }
