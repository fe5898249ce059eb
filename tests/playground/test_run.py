from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_iris
from sklearn.metrics import log_loss

from rosenblatt import trace
from rosenblatt.interactive.problem import Problem
from rosenblatt.interactive.run import Run
from rosenblatt.interactive.settings import (
    FEATURE_MAPS,
    LESSONS,
    MADE_UP,
    OPTIMISERS,
    WHOLE_BATCH,
    Settings,
    read_layers,
)
from rosenblatt.interactive.shading import Shader
from rosenblatt.interactive.table import Table
from rosenblatt.plot.wiring import Wiring


def start(chosen, table=None):
    return Run(Problem(chosen, table), chosen)


def weights(model):
    wiring = Wiring(model)
    return np.concatenate([array.ravel() for array in wiring.weights + wiring.biases])


def assert_reproduced(run, **names):
    exec(run.script(), names)
    assert_array_equal(weights(names["model"]), weights(run.model))


@settings(max_examples=60)
@given(
    st.builds(
        Settings,
        data=st.sampled_from(list(MADE_UP)),
        points=st.sampled_from([20, 60]),
        noise=st.sampled_from([0.0, 0.2]),
        test_share=st.sampled_from([0.0, 0.3, 0.8]),
        added=st.sampled_from([(), ((0.5, -0.25, 1), (0.0, 0.1, 0))]),
        model=st.sampled_from(["mlp", "perceptron"]),
        rule=st.sampled_from(["online", "batch"]),
        feature_map=st.sampled_from(list(FEATURE_MAPS)),
        layers=st.sampled_from([(), (3,), (4, 2)]),
        optimiser=st.sampled_from(list(OPTIMISERS)),
        batch_size=st.sampled_from([1, 5, WHOLE_BATCH]),
        penalty=st.sampled_from([0.0, 0.1]),
        seed=st.integers(0, 2**31 - 1),
    ),
    st.lists(st.integers(1, 30), min_size=1, max_size=3),
)
def test_the_script_gives_the_same_weights(chosen, frames):
    run = start(replace(chosen, model="mlp") if chosen.data == "curve" else chosen)
    shader = Shader(run.problem)
    for steps in frames:
        run.advance(steps)
        # Looking at a model must not disturb it.
        shader.surface(run, probabilities=True)
        assert [len(layer) for layer in shader.responses(run)] == Wiring(run.model).widths
        trace(run.model, run.problem.X[0], run.problem.y[0])
    assert run.steps == sum(frames)
    assert_reproduced(run)


@pytest.mark.parametrize("frame", [False, True])
@pytest.mark.parametrize("load", [load_iris, load_diabetes])
def test_the_script_for_a_table_in_memory(load, frame):
    X, y = load(return_X_y=True, as_frame=frame)
    added = ((5.0, 2.0, 2),) if load is load_iris else ()
    run = start(Settings("table", columns=(2, 3), added=added), Table(X, y))
    run.advance(50)
    assert (run.problem.classes is None) == (load is load_diabetes)
    assert_allclose(run.problem.X[run.problem.train].std(axis=0), 1)
    assert_reproduced(run, X=X, y=y)


def test_the_script_for_a_file_keeps_names_as_text(tmp_path):
    names = ['it\'s "a"', "{b}", "');raise SystemExit#\\"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 2)), columns=names[:2])
    frame[names[2]] = np.where(frame[names[0]] > 0, "up", "down")
    frame.iloc[::7, 0] = np.nan
    frame.to_csv(path := tmp_path / "o'clock.csv", index=False, sep=";")
    run = start(Settings("table"), Table.read(str(path), "-1", separator=";"))
    run.advance(30)
    assert (len(run.problem.y), run.problem.class_names) == (1000, ["down", "up"])
    assert_reproduced(run)


@pytest.mark.parametrize("model", ["mlp", "perceptron"])
def test_the_arithmetic_shown_is_the_step_taken(model):
    run = start(Settings(model=model, layers=(3,), optimiser="sgd", rate=0.3, batch_size=1))
    for _ in range(5):
        [point] = run.next_batch
        layers = trace(run.model, run.problem.X[point], run.problem.y[point]).layers
        gradients = [layer.weight_gradients.ravel() for layer in layers]
        gradients += [layer.bias_gradients for layer in layers]
        expected = weights(run.model) - run.rate * np.concatenate(gradients)
        run.advance(1)
        assert_allclose(weights(run.model), expected, atol=1e-12)
    assert weights(run.model).any()


def test_scores_are_those_of_the_training_and_the_test_points():
    run = start(Settings("blobs", noise=0.4))
    run.advance(28)
    X, y, train, test = run.problem.X, run.problem.y, run.problem.train, run.problem.test
    assert (len(train), len(test), len({*train, *test})) == (140, 60, 200)
    losses = [log_loss(y[rows], run.model.predict_proba(X[rows])) for rows in (train, test)]
    wrong = [1 - run.model.score(X[rows], y[rows]) for rows in (train, test)]
    assert_allclose(run.history[-1], [2, *losses, *wrong])


def test_the_boundary_is_where_the_score_is_zero():
    run = start(Settings("line", noise=0.0, model="perceptron"))
    run.advance(100)
    outline = Shader(run.problem).surface(run, probabilities=False).outline
    outline = outline[np.isfinite(outline).all(axis=1)]
    assert len(outline) > 20
    assert_allclose(run.model.decision_function(outline), 0, atol=1e-9)


def test_a_long_run_keeps_a_short_even_history():
    run = start(Settings("xor", noise=0.0, layers=(2,)))
    for _ in range(1500):
        run.advance(1)
    passes = [record.passes for record in run.history]
    assert len(passes) <= 400 and (passes[0], passes[-1]) == (0, 1500)
    assert np.diff(passes).max() < 20


def test_the_advice_in_the_lessons_works():
    diverges, overfits = LESSONS[4:]
    run = start(replace(diverges.settings, rate=0.1))
    run.advance(diverges.passes)
    assert run.history[-1].test_loss < 0.05

    def test_loss(**changes):
        run = start(replace(overfits.settings, **changes))
        run.advance(overfits.passes * len(run.batches))
        return run.history[-1].test_loss

    assert 2 * max(test_loss(penalty=0.1), test_loss(layers=(3,))) < test_loss()


def test_a_run_that_overflows_between_frames_ends():
    run = start(Settings("curve", activation="identity", optimiser="sgd", rate=10.0))
    run.advance(1000)
    steps = run.steps
    run.advance(1)
    assert run.diverged and 0 < steps == run.steps < 1000
    assert_reproduced(run)


def test_layers_are_read_or_refused():
    assert [read_layers(text) for text in ("", " 8,4 ", "2 2,")] == [(), (8, 4), (2, 2)]
    for text in ("0", "17", "1,1,1,1,1", "four", "2.5", "-1", "9" * 5000):
        with pytest.raises(ValueError, match="up to 4 hidden layers of 1 to 16 units"):
            read_layers(text)
