import re

import numpy as np
import pytest

from rosenblatt import load

AREAS = {"area": np.linspace(0, 250, 100), "town": ["south"] * 100, "noise": np.zeros(100)}


@pytest.mark.parametrize(("flag", "positive"), [("increasing", "Yes"), ("decreasing", "No")])
def test_constraints_are_about_the_positive_class(command, flag, positive):
    told = command(
        f"fit houses.csv --target dear --ignore price --{flag} area --positive {positive}"
    )
    verb = "falls" if flag == "increasing" else "rises"
    assert f"positive class, '{positive}', never {verb} with a rise in 'area'" in told.err
    model = load("houses.safetensors")
    assert model.monotonic_cst == {"area": 1}
    dear = model.predict_proba(AREAS)[:, 1]
    assert np.diff(dear).min() > -1e-6
    assert dear[-1] - dear[0] > 0.5


def test_a_constraint_wins_against_the_rows(command):
    told = command("fit houses.csv --target price --ignore dear --decreasing area,noise")
    assert "The prediction never rises with a rise in 'area', 'noise'." in told.err
    assert np.diff(load("houses.safetensors").predict(AREAS)).max() < 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--increasing area --decreasing area", "cannot be both"),
        ("--increasing price", "'price' is the target"),
        ("--increasing town", "'town' is read as category"),
        ("--increasing aera", "Did you mean 'area'"),
        ("--increasing area --model mlp", "not the model 'mlp'"),
    ],
)
def test_refusals(command, options, message):
    assert message in command.refusal(f"fit houses.csv --target price {options}")


def test_a_distilled_model_keeps_its_constraints_and_says_whose_score_it_has(command):
    told = command(
        "fit houses.csv --target dear --ignore price --decreasing area --positive No --distill"
    )
    assert "held-out rows, estimated from the ensemble's" in told.out
    model = load("houses.safetensors")
    assert len(model.model_.members) == 1
    assert np.diff(model.predict_proba(AREAS)[:, 1]).min() > -1e-6
    assert re.search(r"Decreasing in +'area'", command("inspect houses.safetensors").out)
    assert "--model ensemble" in command.refusal(
        "fit houses.csv --target dear --model mlp --distill"
    )
