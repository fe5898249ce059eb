from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel

import rosenblatt
from rosenblatt import MLPClassifier, MLPRegressor, Perceptron, TabularClassifier, TabularRegressor

SMALL = {"effort": "fast", "width": 16, "n_members": 2, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def make_loans(rows, seed):
    rng = np.random.default_rng(seed)
    days = rng.integers(0, 700, rows)
    X = pl.DataFrame(
        {
            "ref": np.arange(rows),
            "income": rng.lognormal(10, 0.5, rows),
            "town": rng.choice(["north", "south", "east"], rows, p=[0.5, 0.47, 0.03]),
            "day": [datetime(2022, 1, 3) + timedelta(days=int(day)) for day in days],
            "gain": rng.exponential(900, rows) * (rng.random(rows) < 0.1),
            "noise": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
        }
    )
    y = 4 * np.log(X["income"].to_numpy()) + 2 * (X["town"] == "north").to_numpy() + (days % 7 > 4)
    return X, y + rng.normal(0, 0.1, rows)


@pytest.fixture(scope="module")
def loans():
    return make_loans(2000, 0)


@pytest.fixture(scope="module")
def new():
    return make_loans(1000, 1)[0]


@pytest.fixture(scope="module")
def regressor(loans):
    return TabularRegressor(ignore_features=["ref"], **SMALL).fit(*loans)


@pytest.fixture
def numbers():
    X = np.random.default_rng(0).normal(size=(200, 4))
    return X, X[:, 0] - 2 * X[:, 1]


def adds_up(explained, predictions):
    total = explained.base_values + explained.values.sum(axis=1)
    return total.shape == predictions.shape and np.allclose(total, predictions, 1e-12, 1e-12)


def test_each_original_column_gets_its_true_effect(regressor, loans, new):
    explained, rows = regressor.explain(new[:200]), new[:200]
    assert explained.feature_names == new.columns
    assert adds_up(explained, regressor.predict(rows))
    assert explained.base_values[0] == pytest.approx(loans[1].mean(), abs=0.1 * loans[1].std())
    ref, income, town, day, _, noise = explained.values.T
    assert (ref == 0).all() and np.abs(noise).mean() < 0.05
    assert np.abs(income - 4 * (np.log(rows["income"].to_numpy()) - 10)).mean() < 0.15
    assert np.abs(town - np.where(rows["town"] == "north", 1, -1)).mean() < 0.15
    assert np.abs(day - (rows["day"].dt.weekday() > 5).to_numpy() + 2 / 7).mean() < 0.2
    assert explained.data[0, :4].tolist() == [None, *rows.row(0)[1:4]]


def test_a_row_gets_the_same_alone_among_others_and_after_saving(regressor, new, tmp_path):
    regressor.save(tmp_path / "model.safetensors")
    loaded = rosenblatt.load(tmp_path / "model.safetensors").set_params(n_jobs=1)
    values = regressor.explain(new[:90]).values
    np.testing.assert_array_equal(loaded.explain(new[:90]).values, values)
    alone = regressor.explain(new.row(77, named=True)).values
    np.testing.assert_allclose(alone, values[77:78], atol=1e-12)
    assert loaded.drift(new).equals(regressor.drift(new))
    np.testing.assert_array_equal(loaded.feature_importances_, regressor.feature_importances_)


def test_a_given_background_is_what_rows_are_compared_with(regressor, new):
    row = new[:1]
    explained = regressor.explain(row.with_columns(pl.col("income") * 2), background=row)
    assert explained.base_values == pytest.approx(regressor.predict(row))
    assert np.flatnonzero(explained.values).tolist() == [1]


def test_classes_and_targets_have_a_last_axis_and_lines_of_their_own(numbers):
    X, y = pd.DataFrame(numbers[0], columns=["a", "class", "c", "d"]), numbers[1]
    model = TabularClassifier(**SMALL).fit(X, np.array([*"xyz"])[np.digitize(y, [-1, 1])])
    explained = model.explain(X[:2])
    assert adds_up(explained, model.predict_proba(X[:2]))
    frame = explained.to_frame()
    assert frame.columns == ["row", "_class", "base_value", *X]
    assert frame.row(4) == (1, "y", explained.base_values[1, 1], *explained.values[1, :, 1])
    best = model.predict_proba(X[1:2]).argmax()
    assert abs(explained.reasons(1)["effect_1"][1]) == np.abs(explained.values[1, :, best]).max()

    model = TabularRegressor(**SMALL).fit(X, np.column_stack([y, 1000 * X["c"]]))
    explained = model.explain(X[:2])
    assert adds_up(explained, model.predict(X[:2]))
    assert explained.to_frame()["target"].to_list() == [0, 1, 0, 1]
    assert explained.reasons(1)["reason_1_2"].to_list() == ["c", "c"]
    assert model.feature_importances_[1] > 0.2  # the target in small units counts too


@pytest.mark.parametrize("classes", [2, 3])
def test_a_perceptron_is_explained_by_its_weights(numbers, classes):
    X, y = numbers
    model = Perceptron(random_state=0).fit(X, np.digitize(y, [0, 1][: classes - 1]))
    explained = model.explain(sparse.csr_array(X[:5]), X[5:50])
    expected = (X[:5] - X[5:50].mean(axis=0))[:, :, None] * model.coef_.T
    np.testing.assert_allclose(explained.by_output()[0], expected, atol=1e-10)
    assert adds_up(explained, model.decision_function(X[:5]))


@pytest.mark.filterwarnings("error::UserWarning:sklearn.utils")
@pytest.mark.parametrize("target", ["quantity", "class", "labels"])
def test_an_mlp_is_explained_against_a_given_background(numbers, target):
    X, y = pd.DataFrame(numbers[0].astype(np.float32), columns=[*"abcd"]), numbers[1]
    y = {"quantity": y, "class": y > 0, "labels": np.column_stack([y > 0, y > 1])}[target]
    model = MLPRegressor() if target == "quantity" else MLPClassifier()
    model.set_params(hidden_layer_sizes=8, max_iter=5).fit(X, y)
    explained = model.explain(X[:5], X[5:20])
    assert adds_up(explained, getattr(model, "predict_proba", model.predict)(X[:5]))
    assert explained.feature_names == [*model.feature_names_in_] == [*"abcd"]
    with pytest.raises(ValueError, match="Give a background"):
        model.explain(X)
    with pytest.raises(ValueError, match="feature names"):
        model.explain(X, X[[*"dcba"]])


@pytest.mark.parametrize("model", [MLPRegressor(), Perceptron(), TabularRegressor()])
def test_an_unfitted_model_says_so(numbers, model):
    with pytest.raises(NotFittedError):
        model.explain(numbers[0], numbers[0])
    assert not hasattr(model, "feature_importances_")


@pytest.mark.filterwarnings("ignore::rosenblatt.TableWarning")
def test_an_older_file_says_what_it_lacks():
    model = rosenblatt.load(Path(__file__).parents[1] / "data/format-1/linear-range.safetensors")
    X = np.random.default_rng(0).normal(size=(9, model.n_features_in_))
    with pytest.raises(ValueError, match=r"Give a background.*fit it again"):
        model.explain(X)
    with pytest.raises(ValueError, match="fit it again"):
        model.drift(X)
    assert not hasattr(model, "feature_importances_")
    assert adds_up(model.explain(X, X), model.predict(X))


@pytest.mark.parametrize("damage", [lambda b: b[:, :-1], lambda b: b + 1e6, lambda b: None])
def test_a_damaged_background_never_reaches_the_kernels(regressor, new, monkeypatch, damage):
    stored = regressor.model_.facts["summaries"]
    monkeypatch.setitem(stored, "background", damage(stored["background"]))
    with pytest.raises(ValueError, match="damaged"):
        regressor.explain(new[:1])


def test_the_background_has_the_correlations_of_training_but_none_of_its_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1)) * [1, -1, 0] + rng.normal(size=(1000, 3)) * [0.2, 0.2, 1]
    background = (
        TabularRegressor(**SMALL)
        .fit(X, X[:, 1:].sum(axis=1))
        .model_.facts["summaries"]["background"]
    )
    assert not (background[:, None] == X).all(axis=2).any()
    assert np.corrcoef(background.T)[0, 1] < -0.8
    np.testing.assert_allclose(np.median(background, axis=0), np.median(X, axis=0), atol=0.05)


def test_importances_are_the_shares_of_the_variance(regressor):
    variances = np.array([0, 4, 1, 10 / 49, 0, 0])
    np.testing.assert_allclose(regressor.feature_importances_, variances / 5.2, atol=0.08)
    assert regressor.feature_importances_[0] == 0


@pytest.mark.parametrize("columns", [12, 400])
def test_importances_select_the_columns_that_matter(columns):
    X = np.random.default_rng(0).normal(size=(1500, columns))
    y = X[:, 3] + X[:, 4] - X[:, -2]
    selector = SelectFromModel(TabularRegressor(**SMALL), threshold=0.1).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [3, 4, columns - 2]


def test_a_truth_table_with_no_held_out_rows_has_importances():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = TabularClassifier(model="perceptron", random_state=0).fit(X, X[:, 0] & X[:, 1])
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.explain(X).values.shape == (4, 2)


def findings(model, X):
    return dict(model.drift(X).filter("drifted").select("column", "finding").rows())


@pytest.mark.parametrize("rows", [1, 20, 1000])
def test_rows_like_those_of_training_have_not_drifted(regressor, new, rows):
    assert findings(regressor, new[:rows]) == {}
    assert regressor.drift(new[:rows])["column"][:3].to_list() == ["income", "town", "day"]


def test_later_dates_are_measured_but_expected(regressor, new):
    frame = regressor.drift(new.with_columns(pl.col("day").dt.offset_by("3y")))
    assert frame.filter(column="day").select("outside", "drifted").row(0) == (1.0, False)


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (pl.col("income") * 1000, "100% outside the range"),
        (pl.col("income") / 1000, "100% outside the range"),
        (pl.col("income") * 0.7, "lower than in training"),
        (pl.col("noise") + 0.6, "higher than in training"),
        (pl.col("gain") * 1000, "outside the range of training, 0 to"),
        (pl.lit(None).alias("income"), "100% missing, against 0% in training"),
        (pl.lit(None).alias("town"), "100% missing, against 0% in training"),
        (pl.lit(None).alias("day"), "100% missing, against 0% in training"),
        (pl.col("noise").fill_nan(0), "0% missing, against 19% in training"),
        (pl.col("town").replace("east", "East End"), "in levels unseen in training"),
        (pl.col("town").replace("south", "north"), "other shares of its levels"),
    ],
)
def test_a_changed_column_is_the_only_one_named(regressor, new, change, finding):
    [(name, text)] = findings(regressor, new.with_columns(change)).items()
    assert name == change.meta.output_name() and finding in text


def test_the_figures_of_drift(regressor, loans, new):
    changed = new.with_columns(pl.col("income") * 3, pl.col("town").replace("east", "E"))
    income, town = regressor.drift(changed).to_dicts()[:2]
    assert (income["training_max"], income["max"]) == (
        loans[0]["income"].max(),
        changed["income"].max(),
    )
    assert income["outside"] == (changed["income"] > loans[0]["income"].max()).mean()
    assert income["distance"] == pytest.approx(0.728, abs=0.04)  # of normals 2.2 deviations apart
    assert (town["unseen"], town["missing"]) == ((new["town"] == "east").mean(), 0)


def test_the_usual_new_levels_of_a_large_category_are_no_drift():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"shop": [f"s{n}" for n in rng.integers(0, 1000, 6000)]})
    model = TabularRegressor(**SMALL).fit(X[:3000], rng.normal(size=3000))
    assert model.drift(X[3000:]).select("unseen", "drifted").row(0) == (
        pytest.approx(0.42, abs=0.05),
        False,
    )


def test_a_text_is_one_column_and_its_words_are_not_kept(tmp_path):
    rng = np.random.default_rng(0)
    words = np.array(["splendid", "dreadful", *(f"word{n}" for n in range(60))])
    picks = rng.integers(0, len(words), (2000, 12))
    X = pl.DataFrame({"review": list(map(" ".join, words[picks])), "size": rng.normal(size=2000)})
    mood = (picks == 0).any(axis=1) * 1.0 - (picks == 1).any(axis=1)
    model = TabularRegressor(text_features=["review"], **SMALL)
    model.fit(X[:1500], (mood + 0.3 * X["size"].to_numpy())[:1500])
    explained = model.explain(new := X[1500:])
    assert adds_up(explained, model.predict(new)) and explained.values.shape == (500, 2)
    assert np.corrcoef(explained.values[:, 0], mood[1500:])[0, 1] > 0.9
    assert findings(model, new) == {}
    assert findings(model, new.with_columns(review=None)) == {
        "review": "100% missing, against 0% in training"
    }
    cut = new.with_columns(pl.col("review").str.head(30))
    assert findings(model, cut)["review"].startswith("shorter")
    model.save(tmp_path / "model.safetensors")
    assert b"splendid" not in (tmp_path / "model.safetensors").read_bytes()
