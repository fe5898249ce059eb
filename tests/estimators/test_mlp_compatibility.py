"""The MLPs against scikit-learn: its estimator checks, its own tests, and its numbers."""

import inspect
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, neural_network
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rosenblatt
from rosenblatt import MLPClassifier, MLPRegressor, from_sklearn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

KINDS = ["binary", "multiclass", "multilabel", "regression", "multioutput", "poisson"]

# scikit-learn's tests that must fail here, and why.
EXCLUDED = {
    "test_gradient": "calls a private method",
    "test_learning_rate_warmstart": "reads the private optimiser's rate, to the last bit",
    "test_nonfinite_params": "wants divergence blamed on the input",
    "test_early_stopping_stratified": "wants a class of one row refused",
    "test_minimum_input_sample_size": "wants early stopping on two rows refused",
    "test_mlp_partial_fit_after_fit": "wants partial_fit refused after an early-stopped fit",
}


def problem(kind, rows=90, seed=0):
    """The estimator's name, the parameters that the kind needs, and the data."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 5)) * (random.random((rows, 5)) < 0.7)
    signal = X @ random.normal(size=(5, 3)) / 2
    y = {
        "binary": np.where(signal[:, 0] > 0, "yes", "no"),
        "multiclass": signal.argmax(axis=1) * 10,
        "multilabel": (signal > 0).astype(int),
        "regression": signal[:, 0],
        "multioutput": signal,
        "poisson": random.poisson(np.exp(np.tanh(signal[:, 0]))),
    }[kind]
    name = "MLPClassifier" if kind in KINDS[:3] else "MLPRegressor"
    return name, {"loss": "poisson"} if kind == "poisson" else {}, X, y


def twins(name, **parameters):
    return getattr(rosenblatt, name)(**parameters), getattr(neural_network, name)(**parameters)


def assert_same_model(ours, theirs, X, tolerance=1e-6):
    mine, wanted = ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_
    for array, reference in zip(mine, wanted, strict=True):
        assert_allclose(array, reference, rtol=tolerance, atol=tolerance)
    if hasattr(theirs, "classes_"):
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=tolerance)
        assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
    else:
        assert_allclose(ours.predict(X), theirs.predict(X), atol=tolerance, strict=True)


@parametrize_with_checks([MLPClassifier(), MLPRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_scikit_learns_own_tests(tmp_path):
    (tmp_path / "swap_classes.py").write_text(
        "import rosenblatt, sklearn.neural_network as theirs\n"
        "theirs.MLPClassifier = rosenblatt.MLPClassifier\n"
        "theirs.MLPRegressor = rosenblatt.MLPRegressor\n"
    )
    tests = "sklearn.neural_network.tests.test_mlp"
    command = [sys.executable, "-m", "pytest", "-p", "swap_classes", "-p", "no:cacheprovider"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    done = subprocess.run(
        [*command, "--tb=short", "--junitxml=results.xml", "--pyargs", tests],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    cases = list(ElementTree.parse(tmp_path / "results.xml").iter("testcase"))
    failed = {case.get("name").partition("[")[0] for case in cases if len(case)}
    assert len(cases) > 50, done.stdout
    assert failed == set(EXCLUDED), done.stdout


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_every_parameter_has_its_place_default_and_description(name):
    ours, theirs = (inspect.signature(type(model)).parameters for model in twins(name))
    for parameter in theirs.values():
        mine = ours[parameter.name]
        assert (mine.default, mine.kind) == (parameter.default, parameter.kind)
    positional = [n for n, p in theirs.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert list(ours)[: len(positional)] == positional
    cls = getattr(rosenblatt, name)
    assert set(cls._parameter_constraints) == set(ours)
    assert all(f"\n{parameter} : " in cls.__doc__ for parameter in ours)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from(KINDS),
    weighted=st.booleans(),
    as_sparse=st.booleans(),
    parameters=st.fixed_dictionaries(
        {
            "solver": st.sampled_from(["sgd", "adam"]),
            "activation": st.sampled_from(["relu", "tanh", "logistic", "identity"]),
            "learning_rate": st.sampled_from(["constant", "invscaling", "adaptive"]),
            "hidden_layer_sizes": st.lists(st.integers(1, 19), max_size=3).map(tuple),
            "batch_size": st.sampled_from(["auto", 7, 40]),
            "alpha": st.sampled_from([0.0, 1e-4, 0.5]),
            "tol": st.sampled_from([1e-4, 10.0]),
            "nesterovs_momentum": st.booleans(),
            "shuffle": st.booleans(),
            "early_stopping": st.booleans(),
            "random_state": st.integers(0, 1000),
        }
    ),
)
def test_ten_epochs_match(kind, weighted, as_sparse, parameters):
    name, needed, X, y = problem(kind)
    weight = np.random.default_rng(1).uniform(0.2, 3, len(y)) if weighted else None
    patience = 2 if parameters["learning_rate"] == "adaptive" else 10
    fixed = {"max_iter": 10, "learning_rate_init": 0.003, "n_iter_no_change": patience}
    ours, theirs = twins(name, **needed, **parameters, **fixed)
    for model in (ours, theirs):
        model.fit(sparse.csr_array(X) if as_sparse else X, y, sample_weight=weight)
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-6)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    if parameters["early_stopping"]:
        assert_allclose(ours.validation_scores_, theirs.validation_scores_, atol=1e-6)
    assert_same_model(ours, theirs, X)


@pytest.mark.parametrize("kind", KINDS)
def test_lbfgs_matches(kind):
    name, needed, X, y = problem(kind, rows=900)
    ours, theirs = twins(name, **needed, solver="lbfgs", max_iter=10, alpha=0.3, random_state=0)
    for model in (ours, theirs):
        model.fit(X, y, sample_weight=np.linspace(0, 2, len(y)))
    assert (ours.n_iter_, ours.loss_) == (theirs.n_iter_, pytest.approx(theirs.loss_, rel=1e-6))
    assert_same_model(ours, theirs, X)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize("kind", KINDS)
def test_partial_fit_matches_for_batches_of_any_length(kind, solver):
    name, needed, X, y = problem(kind)
    ours, theirs = twins(
        name, **needed, solver=solver, learning_rate="invscaling", batch_size=8, random_state=3
    )
    classes = np.arange(3) if kind == "multilabel" else np.unique(y)
    extra = {"classes": classes} if name == "MLPClassifier" else {}
    for rows in np.split(np.arange(90), [20, 21, 22, 25, 33, 60, 87]):
        ours.partial_fit(X[rows], y[rows], **extra)
        theirs.set_params(batch_size=min(8, len(rows))).partial_fit(X[rows], y[rows], **extra)
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-9)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert_same_model(ours, theirs, X, 1e-9)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_warm_start_and_printed_lines_match(early_stopping, capsys):
    name, _, X, y = problem("multiclass")
    rules = {"learning_rate": "adaptive", "tol": 0.5, "n_iter_no_change": 2, "verbose": True}
    printed = []
    models = twins(
        name, solver="sgd", warm_start=True, early_stopping=early_stopping, random_state=0, **rules
    )
    for model in models:
        model.fit(X, y).fit(X, y)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
    assert "Learning rate too small" in printed[0]
    assert_same_model(*models, X)
    public = [{n for n in vars(model) if n.endswith("_")} for model in models]
    assert public[0] == public[1] | {"validation_loss_curve_"}


@pytest.mark.parametrize("trained", [np.float32, np.float64])
@pytest.mark.parametrize("given_as", [np.float32, np.float64, np.int64, np.int8])
def test_types_follow_the_input(trained, given_as):
    name, _, X, y = problem("regression")
    models = [m.fit(X.astype(trained), y) for m in twins(name, max_iter=5, random_state=0)]
    assert models[0].coefs_[0].dtype == trained
    assert_same_model(*models, X.astype(given_as), 1e-4)


def test_sparse_labels_come_back_sparse():
    name, _, X, y = problem("multilabel")
    ours, theirs = (m.fit(X, sparse.csr_array(y)) for m in twins(name, max_iter=5, random_state=0))
    assert_array_equal(ours.predict(X).toarray(), theirs.predict(X).toarray())


def test_a_search_over_a_pipeline_routes_weights():
    name, _, X, y = problem("binary")
    scores = []
    with config_context(enable_metadata_routing=True):
        for model in twins(name, max_iter=20, random_state=0):
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            scaler = StandardScaler().set_fit_request(sample_weight=False)
            pipeline = make_pipeline(scaler, model).set_output(transform="pandas")
            grid = {"mlpclassifier__alpha": [0, 30]}
            search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
            search.fit(X, y, sample_weight=np.linspace(0.1, 5, len(y)))
            scores.append([*search.cv_results_["mean_test_score"], *search.predict_proba(X)[0]])
    assert_allclose(*scores)


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("kind", KINDS)
def test_from_sklearn_predicts_and_carries_on_alike(kind, solver):
    name, needed, X, y = problem(kind)
    options = {"solver": solver, "learning_rate": "invscaling", "max_iter": 4, "random_state": 0}
    theirs = twins(name, **needed, **options)[1].fit(X, y)
    ours = from_sklearn(theirs)
    assert_same_model(ours, theirs, X, 1e-12)
    if solver != "lbfgs":
        ours.partial_fit(X, y)
        assert len(theirs.loss_curve_) == 4
        assert_same_model(ours, theirs.partial_fit(X, y), X, 1e-9)


def test_from_sklearn_refuses_what_it_cannot_convert():
    with pytest.raises(TypeError, match="StandardScaler"):
        from_sklearn(StandardScaler())
    with pytest.raises(ValueError, match="not fitted"):
        from_sklearn(neural_network.MLPRegressor())


@given(rows=st.integers(20, 60), every=st.integers(2, 4), seed=st.integers(0, 99))
def test_the_binary_hold_out_matches_when_quotas_tie(rows, every, seed):
    X, y = problem("binary", rows)[2], np.arange(rows) % every == 0
    options = {"early_stopping": True, "validation_fraction": 0.25, "batch_size": 4, "max_iter": 2}
    models = twins("MLPClassifier", hidden_layer_sizes=3, random_state=seed, **options)
    assert_allclose(*(model.fit(X, y).loss_curve_ for model in models))
