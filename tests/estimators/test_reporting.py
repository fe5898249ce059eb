import pickle
import re
import subprocess
import sys
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

from rosenblatt import TableWarning, TabularClassifier, TabularRegressor, load

SMALL = {"effort": "fast", "width": 16, "n_members": 2, "random_state": 0}


def sales(rows, seed):
    rng = np.random.default_rng(seed)
    size, shop = rng.uniform(1, 9, rows), rng.choice(["calm", "wild", "<b>"], rows)
    price = 10 * size + rng.normal(size=rows) * np.where(shop == "wild", 8, 1) + 9 * (shop == "<b>")
    return pd.DataFrame({"size": size, "shop": shop, "price": price})


@pytest.fixture(scope="module")
def model():
    return TabularRegressor(**SMALL).fit(sales(1500, 0), "price")


def test_names_stand_for_the_target_the_weights_and_the_groups():
    frame = sales(200, 0).assign(w=np.arange(200) % 3, g=np.arange(200) // 4)
    X = frame[["size", "shop"]]
    named = TabularRegressor(**SMALL).fit(frame, "price", "w", groups="g")
    given = TabularRegressor(**SMALL).fit(X, frame["price"], frame["w"], groups=frame["g"])
    assert named.feature_names_in_.tolist() == ["size", "shop"]
    np.testing.assert_array_equal(named.predict(frame), given.predict(X))
    with pytest.raises(ValueError, match="Did you mean 'price'"):
        named.fit(frame, "prise")


def test_evaluate_gives_the_scores_and_the_coverage_of_intervals(model):
    new = sales(500, 1).assign(w=np.arange(500) % 4)
    with pytest.warns(TableWarning, match="Left out 125 rows"):
        found = model.evaluate(new, "price", "w")
    predicted, (lower, upper) = model.predict(new), model.predict_interval(new).T
    expected = metrics.root_mean_squared_error(new.price, predicted, sample_weight=new.w)
    assert (found["target"], found["rows"], found["rmse"]) == (
        "price",
        375,
        pytest.approx(expected),
    )
    covered = np.average(new.price.between(lower, upper), weights=new.w)
    assert found["intervals"]["coverage"] == pytest.approx(covered)
    assert found["intervals"]["width"] == pytest.approx(np.average(upper - lower, weights=new.w))
    assert model.evaluate(pl.from_pandas(new), "price") == model.evaluate(new, new.price.tolist())
    with pytest.raises(ValueError, match="500 rows, but y has 3"):
        model.evaluate(new, [1, 2, 3])


def test_several_targets_are_scored_apart():
    frame = sales(300, 0).assign(double=lambda f: 2 * f["size"])
    X, y = frame[["size", "shop"]], frame[["price", "double"]]
    model = TabularRegressor(**SMALL).fit(X[:200], y[:200])
    found = model.evaluate(X[200:], y[200:])["targets"]
    expected = metrics.r2_score(y[200:], model.predict(X[200:]), multioutput="raw_values")
    assert {one["target"]: one["r2"] for one in found} == pytest.approx(
        dict(zip(y, expected, strict=True))
    )
    assert "RMSE" in model.report().verdict["How good"]
    with pytest.raises(ValueError, match="one target"):
        model.report(X, y)


@pytest.mark.parametrize("labels", [[False, True], [0.0, 1.0], [7, 3], ["NA", "b"]])
def test_labels_of_any_type_are_scored_and_can_be_positive(labels):
    frame = sales(400, 0)
    X, y = frame[["size", "shop"]], np.array(labels)[(frame.price > 70).to_numpy().astype(int)]
    model = TabularClassifier(**SMALL).fit(X[:300], y[:300])
    found = model.evaluate(X[300:], y[300:])
    assert (found["positive"], found["accuracy"]) == (labels[1], model.score(X[300:], y[300:]))
    assert model.evaluate(X[300:], y[300:], positive=labels[0])["positive"] == labels[0]


def test_python_warns_of_a_model_that_has_learnt_nothing():
    frame, noise = sales(1000, 0), np.random.default_rng(5).normal(size=1000)
    with pytest.warns(TableWarning, match="beats? guessing"):
        model = TabularRegressor(**SMALL).fit(frame, noise)
    with pytest.warns(TableWarning, match="beats? guessing"):
        model.evaluate(frame[:500], noise[500:])


def test_a_report_names_the_weak_segment_and_shows_itself(model, tmp_path):
    report = model.report(sales(900, 1), "price")
    assert "largest where shop is wild" in report.verdict["For which rows"]
    report.save(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text("utf-8") == report.html
    assert "<b>" not in report.html and "Partial dependence" in report.html
    assert unescape(report._repr_html_().split('srcdoc="')[1].split('"')[0]) == report.html
    assert len(pickle.dumps(report)) < len(report.html.encode()) + 2000


def test_a_loaded_model_reports_without_rows(model, tmp_path):
    model.save(tmp_path / "m")
    page = load(tmp_path / "m").report().html
    assert page == model.report().html
    for part in ("Predicting price", "How good", "Highest fifth", "Learning curves"):
        assert part in page
    assert f"size</th><td>{model.feature_importances_[0]:.1%}" in page


@pytest.mark.parametrize("name", ["command", "tabular-classifier", "tabular-regressor", "targets"])
def test_a_model_of_the_first_format_has_a_report(name):
    old = load(Path(__file__).parents[1] / "data" / "format-1" / f"{name}.safetensors")
    report = old.report()
    assert "How each column was read" in report.html
    assert report.verdict["How good"] and not re.search(r"\bnan\b", repr(report))


def test_fitting_and_predicting_leave_the_report_unimported():
    code = (
        "import sys, numpy as np, rosenblatt; X = np.random.rand(99, 2);"
        f"rosenblatt.TabularRegressor(**{SMALL}).fit(X, X[:, 0] + X[:, 1]).predict(X);"
        "assert not {'matplotlib', 'rosenblatt.report'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_schema_shows_as_a_table(model):
    header, size, shop = repr(model.schema_).splitlines()
    assert (header.split()[0], size.split()) == ("Column", ["size", "number"])
    assert shop.split()[:4] == ["shop", "category", "3", "levels:"]
    html = model.schema_._repr_html_()
    assert html.count("<tr>") == 3 and "&lt;b&gt;" in html
