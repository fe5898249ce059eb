import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures

from rosenblatt import Perceptron, datasets

X, y = datasets.logic_gate("xor")


def with_product(rows):
    return np.column_stack([rows, rows[:, 0] * rows[:, 1]])


@pytest.mark.parametrize("feature_map", ["polynomial", "rbf", with_product, PolynomialFeatures()])
def test_a_feature_map_makes_xor_separable(feature_map):
    model = Perceptron(feature_map=feature_map).fit(X, y)
    assert model.converged_ and model.n_features_in_ == 2
    assert_array_equal(model.predict(X), y)
    assert not hasattr(feature_map, "n_features_in_")


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_named_maps_are_their_formulas(container, offset):
    rng = np.random.default_rng(0)
    rows, labels = rng.integers(0, 4, (40, 3)) + float(offset), np.arange(40) % 2
    options = {"degree": 3, "n_components": 7, "max_iter": 1, "tol": None}

    radial = Perceptron(feature_map="rbf", **options).fit(container(rows), labels).feature_map_
    assert len(np.unique(radial.centres, axis=0)) == 7
    distances = ((rows[:, None] - radial.centres) ** 2).sum(axis=-1)
    assert_allclose(radial.transform(container(rows)), np.exp(-radial.gamma * distances))

    products = Perceptron(feature_map="polynomial", **options).fit(rows, labels).feature_map_
    assert len(products.powers) == 19
    mapped = sparse.csr_array(products.transform(container(rows))).toarray()
    assert_allclose(mapped, (rows[:, None] ** products.powers).prod(axis=-1))


def test_bumps_separate_spirals():
    points, arms = datasets.spirals(300, random_state=0)
    model = Perceptron(feature_map="rbf", pocket=True).fit(points, arms)
    assert model.score(*datasets.spirals(300, random_state=1)) > 0.97


def test_too_many_terms_are_refused():
    with pytest.raises(ValueError, match="terms, which is too many"):
        Perceptron(feature_map="polynomial").fit(sparse.eye_array(2, 100_000), [0, 1])


@pytest.mark.parametrize("broken", [lambda rows: rows[:2], lambda rows: rows + np.nan])
def test_a_map_that_returns_nonsense_is_blamed(broken):
    with pytest.raises(ValueError, match="feature_map"):
        Perceptron(feature_map=broken).fit(X, y)


@pytest.mark.parametrize("feature_map", [with_product, PolynomialFeatures()])
def test_only_named_maps_can_be_saved(feature_map, tmp_path):
    with pytest.raises(ValueError, match=r"feature_map.*pickle"):
        Perceptron(feature_map=feature_map).fit(X, y).save(tmp_path / "model.safetensors")
    assert not list(tmp_path.iterdir())
