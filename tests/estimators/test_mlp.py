"""What the MLPs offer beyond scikit-learn's, each against an independent calculation."""

import doctest

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, mean_pinball_loss
from sklearn.utils.class_weight import compute_sample_weight

from rosenblatt import MLPClassifier, MLPRegressor
from rosenblatt.estimators import mlp

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, LABELS = make_classification(
    200, 6, n_informative=4, n_classes=3, weights=[0.7, 0.2], random_state=0
)
TARGET = make_regression(200, 6, random_state=0)[1] / 100 + X[:, 0]


def test_the_examples_in_the_docstrings():
    failed, tried = doctest.testmod(mlp)
    assert tried and not failed


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "quantile"])
def test_adamw_cosine_activations_and_losses_match_torch(loss):
    torch = pytest.importorskip("torch", reason="PyTorch is the reference")
    functional = torch.nn.functional
    functions = {
        "gelu": lambda z: functional.gelu(z, approximate="tanh"),
        "silu": functional.silu,
        "leaky_relu": functional.leaky_relu,
    }
    torch_losses = {
        "absolute_error": functional.l1_loss,
        "huber": lambda p, t: functional.huber_loss(p, t, delta=0.4),
        "quantile": lambda p, t: torch.maximum(0.8 * (t - p), 0.2 * (p - t)).mean(),
    }
    model = MLPRegressor(loss, (7, 5, 4), list(functions), huber_delta=0.4, quantile=0.8)
    model.set_params(max_iter=1, random_state=0, alpha=0, warm_start=True).fit(X, TARGET)
    weights, biases = (
        [torch.tensor(array.copy(), requires_grad=True) for array in arrays]
        for arrays in (model.coefs_, model.intercepts_)
    )
    model.set_params(solver="adamw", weight_decay=0.3, learning_rate="cosine", epsilon=1e-30)
    model.set_params(max_iter=6, batch_size=50, shuffle=False, learning_rate_init=0.02)
    model.fit(X, TARGET)

    groups = [{"params": weights}, {"params": biases, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, lr=0.02, weight_decay=0.3, eps=1e-30)
    schedule, losses = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 24), []
    for rows in 6 * np.split(np.arange(200), 4):
        values = torch.tensor(X[rows])
        for w, b, f in zip(weights, biases, [*functions.values(), torch.ravel], strict=True):
            values = f(values @ w + b)
        optimiser.zero_grad()
        (value := torch_losses[loss](values, torch.tensor(TARGET[rows]))).backward()
        optimiser.step()
        schedule.step()
        losses.append(value.item())
    assert_allclose(model.loss_curve_[1:], np.reshape(losses, (6, 4)).mean(axis=1), rtol=1e-7)
    assert_allclose(model.coefs_[0], weights[0].detach(), atol=1e-7)


@pytest.mark.parametrize(
    ("init", "deviation"), [("glorot", (2 / 700) ** 0.5), ("he", (2 / 400) ** 0.5), (0.3, 0.3)]
)
def test_init(init, deviation):
    model = MLPRegressor(hidden_layer_sizes=300, init=init, learning_rate_init=1e-30)
    model.set_params(random_state=0).partial_fit(np.ones((1, 400)), [1.0])
    assert model.coefs_[0].std() == pytest.approx(deviation, rel=0.02)
    assert abs(model.intercepts_[0]).max() < 1e-20


def test_dropout_hinders_training_only_and_follows_the_seed():
    def fitted(dropout):
        return MLPClassifier(dropout=dropout, max_iter=60, batch_size=20, random_state=0).fit(
            X, LABELS
        )

    model = fitted(0.6)
    assert model.loss_curve_ == fitted(0.6).loss_curve_
    assert model.loss_ > 1.15 * fitted(0.0).loss_
    assert model.loss_ > 1.1 * log_loss(LABELS, model.predict_proba(X))
    assert_array_equal(model.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("class_weight", ["balanced", {"a": 0.2, "c": 7}])
def test_class_weight_is_a_sample_weight(class_weight, solver):
    y, options = np.array(list("abc"))[LABELS], {"solver": solver, "max_iter": 8, "random_state": 0}
    model = MLPClassifier(class_weight=class_weight, **options).fit(X, y)
    reference = MLPClassifier(**options).fit(X, y, compute_sample_weight(class_weight, y))
    assert_allclose(model.predict_proba(X), reference.predict_proba(X), rtol=1e-8)


def test_early_stopping_on_the_loss_of_given_rows_keeps_the_best_epoch():
    weight = np.linspace(1, 3, 140)
    model = MLPClassifier(early_stopping=True, scoring="loss", learning_rate_init=0.03)
    model.set_params(random_state=0)
    model.fit(X[:60], LABELS[:60], X_val=X[60:], y_val=LABELS[60:], sample_weight_val=weight)
    curve = model.validation_loss_curve_
    assert model.t_ == 60 * model.n_iter_ == 60 * len(curve)
    assert np.argmin(curve) < len(curve) - 1 < 199
    kept = log_loss(LABELS[60:], model.predict_proba(X[60:]), sample_weight=weight)
    assert kept == pytest.approx(min(curve)) == -model.best_validation_score_


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_given_rows_are_only_watched_without_early_stopping(form):
    options = {"loss": "quantile", "quantile": 0.3, "max_iter": 5, "random_state": 0}
    model = MLPRegressor(**options).fit(X[50:], TARGET[50:], X_val=form(X[:50]), y_val=TARGET[:50])
    assert model.loss_curve_ == MLPRegressor(**options).fit(X[50:], TARGET[50:]).loss_curve_
    last = mean_pinball_loss(TARGET[:50], model.predict(X[:50]), alpha=0.3)
    assert model.validation_loss_curve_[-1] == pytest.approx(last)
    assert model.validation_scores_[-1] == pytest.approx(model.score(X[:50], TARGET[:50]))


class StopAfter(FitCallback):
    def __init__(self, iterations):
        self.iterations, self.events, self.outputs = iterations, [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("(")

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.events.append(")")
        self.outputs.append(fitted_estimator.predict_proba(X))
        return len(self.outputs) == self.iterations


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_a_callback_sees_each_iteration_and_can_stop(solver):
    callback = StopAfter(3)
    model = MLPClassifier(solver=solver, random_state=0).set_callbacks(callback).fit(X, LABELS)
    assert model.n_iter_ == 3
    assert "".join(callback.events) == "setup(()()())teardown"
    for iterations, outputs in zip([1, 2, 3, 3], callback.outputs, strict=True):
        shorter = MLPClassifier(solver=solver, random_state=0, max_iter=iterations).fit(X, LABELS)
        assert_allclose(outputs, shorter.predict_proba(X))


def test_a_callback_set_between_partial_fits_is_called():
    callback, model = StopAfter(0), MLPClassifier().partial_fit(X, LABELS, classes=[0, 1, 2])
    model.set_callbacks(callback).partial_fit(X, LABELS)
    assert "".join(callback.events) == "setup(())teardown"


def test_a_callback_need_not_ask_for_the_routed_weights():
    with sklearn.config_context(enable_metadata_routing=True):
        model = MLPClassifier().set_callbacks(StopAfter(2))
        assert model.fit(X, LABELS, np.ones(len(X)), X_val=X, y_val=LABELS).n_iter_ == 2


def test_scikit_learns_callbacks(capsys):
    monitor = ScoringMonitor(scoring_train="accuracy")
    model = MLPClassifier(max_iter=4, random_state=0).set_callbacks(monitor, ProgressBar())
    model.fit(X, LABELS)
    rows = monitor.get_logs().train_scores
    scores = [row["accuracy"] for row in rows if row["task_name"] == "epoch"]
    assert len(scores) == 4
    assert scores[-1] == model.score(X, LABELS)
    assert "100%" in capsys.readouterr().out


def test_hidden_activations():
    model = MLPClassifier((9, 1), ["relu", "logistic"], max_iter=3).fit(X, LABELS)
    first = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
    second = 1 / (1 + np.exp(-first @ model.coefs_[1] - model.intercepts_[1]))
    assert_allclose(model.hidden_activations(sparse.csr_array(X), 0), first, atol=1e-12)
    assert_allclose(model.hidden_activations(X), second, strict=True)
    with pytest.raises(ValueError, match="no hidden layer 2"):
        model.hidden_activations(X, 2)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_threads_do_not_change_the_weights(solver):
    one, two = (
        MLPClassifier((256, 256), solver=solver, max_iter=3, n_jobs=n, random_state=0).fit(
            X, LABELS
        )
        for n in (1, 2)
    )
    assert_array_equal(one.coefs_[1], two.coefs_[1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_lbfgs_in_parts_is_lbfgs_at_once(form, monkeypatch):
    x, y, weight = form(np.tile(X, (5, 1))), np.tile(LABELS, 5), np.arange(1000) // 400
    whole = MLPClassifier(solver="lbfgs", max_iter=5, random_state=0).fit(x, y, weight)
    monkeypatch.setattr("rosenblatt.backends.cpu.engine.CpuEngine.burst_work", 1)
    parts = MLPClassifier(solver="lbfgs", max_iter=5, random_state=0).fit(x, y, weight)
    assert_allclose(parts.coefs_[0], whole.coefs_[0], atol=1e-10)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (MLPClassifier((3, 3), ["relu"]), {}, "each of the 2 hidden layers"),
        (MLPClassifier(3, ["swish"]), {}, "activation must be"),
        (MLPClassifier((3, 0)), {}, "hidden_layer_sizes must be > 0"),
        (MLPClassifier((2.5,)), {}, "whole numbers"),
        (MLPClassifier(solver="lbfgs", dropout=0.1), {}, "stochastic solver"),
        (MLPClassifier(class_weight={"0": 2}), {}, r"names \['0'\]"),
        (MLPClassifier(class_weight={0: -1}), {}, "not negative"),
        (MLPClassifier(class_weight=dict.fromkeys(range(3), 0)), {}, "weight of zero"),
        (MLPClassifier(class_weight="balanced"), {"y": X > 0}, "multilabel"),
        (MLPClassifier(), {"y": np.sign(X)}, "only 0 and 1"),
        (MLPClassifier(), {"X_val": X}, "both X_val and y_val"),
        (MLPClassifier(), {"X_val": X[:, 1:], "y_val": LABELS}, "5 features"),
        (MLPClassifier(), {"X_val": X, "y_val": LABELS + 1}, r"classes_`: \[3\]"),
        (MLPClassifier(), {"X_val": X, "y_val": LABELS.astype(str)}, "classes not in"),
        (MLPClassifier(), {"X_val": X, "y_val": X > 0}, "y has shape"),
        (MLPRegressor(), {"X_val": X, "y_val": X}, "y has 6 columns"),
        (MLPRegressor("poisson"), {"y": np.arange(200) - 1}, "row 0 has -1"),
        (MLPRegressor(n_jobs=0), {}, "n_jobs"),
    ],
)
def test_mistakes_are_named_and_leave_the_model_unfitted(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": LABELS, **arguments})
    assert set(vars(model)) == set(model.get_params())


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"learning_rate": "cosine"}, "when training ends"), ({"class_weight": "balanced"}, "dict")],
)
def test_partial_fit_refuses_what_needs_the_whole_run(parameters, message):
    with pytest.raises(ValueError, match=message):
        MLPClassifier(**parameters).partial_fit(X, LABELS, classes=[0, 1, 2])


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_a_warning_names_the_callers_line(solver):
    with pytest.warns(ConvergenceWarning) as caught:
        MLPClassifier(solver=solver, max_iter=1).fit(X, LABELS)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_another_device_trains_the_same_model(solver):
    options = {"solver": solver, "max_iter": 5, "early_stopping": True, "random_state": 0}
    pytest.importorskip("torch", reason="the device needs PyTorch")
    here, there = (MLPClassifier(device=d, **options).fit(X, LABELS) for d in ("cpu", "torch:cpu"))
    if solver != "lbfgs":
        for model in (here, there):
            model.partial_fit(X, LABELS)
    assert_allclose(there.predict_proba(X), here.predict_proba(X), atol=1e-8)
