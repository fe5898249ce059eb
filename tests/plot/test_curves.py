import numpy as np
import pytest

from rosenblatt import MLPClassifier, Perceptron, TabularClassifier, datasets, plot


def test_a_perceptron_shows_its_criterion_and_mistakes():
    model = Perceptron().fit(*datasets.logic_gate("and"))
    ax = plot.learning_curve(model)
    criterion, mistakes = ax.lines
    np.testing.assert_array_equal(criterion.get_ydata(), model.criterion_curve_)
    np.testing.assert_array_equal(mistakes.get_ydata(), model.mistakes_curve_)
    assert mistakes.get_xdata()[-1] == model.n_iter_
    assert ax.get_yscale() == "linear"


def test_a_network_shows_training_and_validation_loss():
    model = MLPClassifier((4,), early_stopping=True, n_iter_no_change=2, random_state=0)
    model.fit(*datasets.spirals(random_state=0))
    ax = plot.learning_curve(model, log=True)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.loss_curve_)
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), model.validation_loss_curve_)
    assert ax.get_yscale() == "log"


def test_a_model_without_a_curve_is_refused():
    with pytest.raises(ValueError, match="no learning curve"):
        plot.learning_curve(Perceptron())


def test_a_table_model_shows_its_loss_by_pass():
    model = TabularClassifier(effort="fast", width=16, n_members=2, random_state=0)
    curves = model.fit(*datasets.spirals(random_state=0)).model_.facts["curves"]
    ax = plot.learning_curve(model)
    for line, name in zip(ax.lines, ("training", "held_out"), strict=True):
        np.testing.assert_array_equal(line.get_data(), [curves["epochs"], curves[name]])
    assert ax.get_ylabel() == "log loss"
    with pytest.raises(ValueError, match="fit"):
        plot.learning_curve(TabularClassifier())
