"""What a fit does when its time runs out, on a clock that ticks once a step."""

import warnings

import numpy as np
import pytest

from rosenblatt import TableWarning, TabularRegressor
from rosenblatt.backends.cpu.engine import CpuEngine
from rosenblatt.cli import main
from rosenblatt.estimators import tabular
from rosenblatt.inspection import sensitivity
from rosenblatt.training import loop, pace, race, setup


@pytest.fixture(autouse=True)
def steps(monkeypatch):
    taken, real = [], pace.Pace.rates
    monkeypatch.setattr(pace.Pace, "rates", lambda *a: taken.extend(a[1]) or real(*a))
    monkeypatch.setattr(CpuEngine, "burst_work", 1)
    for module in (loop, pace, race, setup, tabular):
        monkeypatch.setattr(module, "clock", lambda: float(len(taken)))
    return taken


def table():
    X = np.random.default_rng(0).normal(size=(200, 40))
    return X, X[:, 0] + X[:, 1]


def fitted(time_limit):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        model = TabularRegressor(effort="fast", width=16, time_limit=time_limit, random_state=0)
        model.fit(*table())
    return model, [str(one.message) for one in seen if one.category is TableWarning]


def test_a_barely_trained_model_says_so_and_keeps_the_note():
    model, told = fitted(20)
    [note] = [note for note in told if "time_limit" in note]
    assert "barely trained" in note
    assert "10.00%" in note
    assert model.model_.facts["notes"] == [note]


@pytest.mark.parametrize("time_limit", [200, 10_000, None])
def test_a_model_with_enough_steps_has_no_note(time_limit):
    model, told = fitted(time_limit)
    assert told == model.model_.facts["notes"] == []


def test_no_step_follows_the_one_that_passes_the_limit(steps):
    fitted(0.5)
    assert len(steps) == 1


@pytest.mark.filterwarnings("default")
def test_the_command_says_it_once(tmp_path, capsys):
    path, header = tmp_path / "t.csv", ",".join(f"c{at}" for at in range(41))
    np.savetxt(path, np.column_stack(table()), delimiter=",", header=header, comments="")
    out = str(tmp_path / "m.safetensors")
    main(["fit", str(path), "--target", "c40", "--time-limit", "5", "--out", out])
    assert "".join(capsys.readouterr()).count("barely trained") == 1


def test_importances_of_a_large_model_take_fewer_tests_once_time_is_up(monkeypatch):
    calls, real = [], sensitivity.Evidence.predict
    monkeypatch.setattr(sensitivity.Evidence, "predict", lambda *a: calls.append(1) or real(*a))
    monkeypatch.setattr(sensitivity, "_LATE_WORK", 1)
    model = fitted(1)[0]
    late = len(calls)
    fitted(10_000)
    assert late < 10 < 40 <= len(calls) - late
    assert sensitivity.affordable_rows(model.model_, 1e-6)[1] < 10  # time is all but up
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_networks_are_narrowed_until_enough_steps_fit_the_limit(monkeypatch):
    def width(time_limit):
        model = TabularRegressor(effort="fast", n_members=2, time_limit=time_limit, random_state=0)
        return len(model.fit(*table()).model_.members[0].biases[0])

    monkeypatch.setattr(race, "SECOND", 1e5)
    monkeypatch.setattr("rosenblatt.training.linear.is_affordable", lambda setup: False)
    assert width(200) == 8
    assert width(1e6) >= 48


def test_bursts_grow_only_while_they_are_short_beside_the_limit(monkeypatch, steps):
    sizes, real = [], CpuEngine.run
    monkeypatch.setattr(CpuEngine, "burst_work", 10**12)
    monkeypatch.setattr(CpuEngine, "run", lambda *a: sizes.append(len(a[3])) or real(*a))
    fitted(300)
    assert sizes[:4] == [1, 2, 4, 8]
    assert max(sizes[:12]) == 8
