"""The page's behaviour, on a Bokeh document with no browser behind it."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_diabetes

from rosenblatt.interactive.table import Table

pytest.importorskip("bokeh")
from bokeh.document import Document
from bokeh.events import ButtonClick, Tap

from rosenblatt.interactive.page import Page

pytestmark = pytest.mark.filterwarnings("error")


def visit(table=None):
    document = Document()
    page = Page(document, table)
    parts = page.parts

    def press(name):
        document.callbacks.trigger_event(ButtonClick(parts[name]))

    def click(x, y):
        document.callbacks.trigger_event(Tap(parts["picture"], x=x, y=y))

    def turn(**values):
        for name, value in values.items():
            parts[name].value = value

    def data(name):
        return document.get_model_by_name(name).data

    return page, SimpleNamespace(press=press, click=click, turn=turn, data=data)


def test_step_pass_and_reset():
    page, user = visit()
    user.turn(data="moons", model="mlp", points=100)
    first = user.data("weights")["value"].copy()
    counts = []
    for button in ("step", "step", "whole_pass", "whole_pass", "reset"):
        user.press(button)
        counts.append(page.run.steps)
    assert counts == [1, 2, 7, 14, 0]
    assert_array_equal(user.data("weights")["value"], first)
    user.turn(seed=1)
    assert not np.isin(user.data("weights")["value"], first).any()


def test_the_diagram_has_every_weight_and_bias():
    page, user = visit()
    user.turn(data="blobs", model="mlp", layers="5, 2")
    user.press("whole_pass")
    model, weights, biases = page.run.model, user.data("weights"), user.data("biases")
    assert (len(weights["value"]), len(biases["value"])) == (10 + 10 + 6, 5 + 2 + 3)
    for n, i, j, value in zip(
        *map(weights.get, ("layer", "source", "target", "value")), strict=True
    ):
        assert model.coefs_[int(n) - 1][int(i), int(j)] == value
    for n, j, value in zip(*map(biases.get, ("layer", "target", "value")), strict=True):
        assert model.intercepts_[int(n) - 1][int(j)] == value


def test_clicks_explain_and_add_points():
    page, user = visit()
    user.turn(data="xor")
    user.click(0.9, 0.2)
    assert "a0 = [1, 0]\nt = [1]" in page.parts["arithmetic"].text
    user.turn(click=1)
    user.click(0.51234, 0.5)
    user.click(7, 7)  # on an axis
    problem = page.run.problem
    assert (problem.X[4:].tolist(), problem.y[4:].tolist()) == ([[0.512, 0.5]], [1])
    assert 4 in problem.train and len(user.data("plotted")["x"]) == 5
    user.press("clear")
    assert len(page.run.problem.y) == 4


def test_play_waits_for_the_browser():
    page, user = visit()
    user.press("play")
    for _ in range(10):
        page.tick()
    assert page.run.steps == 2
    page.parts["play"].tags = page.parts["status"].tags
    page.tick()
    assert page.run.steps == 3
    user.press("play")
    page.tick()
    assert (page.playing, page.run.steps) == (False, 3)


def test_impossible_settings_are_a_message_until_they_are_mended():
    page, user = visit()
    user.turn(model="mlp", layers="<b>")
    assert "&lt;b&gt;" in page.parts["message"].text and page.parts["play"].disabled
    user.turn(layers="2", data="curve", model="perceptron")
    assert "only classifies" in page.parts["message"].text
    user.turn(model="mlp")
    assert not page.parts["message"].text and not page.parts["play"].disabled


@pytest.mark.parametrize("data", ["curve", "table", "blobs"])
def test_an_overflowing_network_is_a_message(data):
    page, user = visit(Table(*load_diabetes(return_X_y=True)))
    user.turn(data=data, layers="4, 4, 4", activation="identity", optimiser="momentum")
    user.turn(rate=10.0, batch_size=1)
    user.press("whole_pass")
    assert "Training diverged" in page.parts["message"].text


def test_an_unusable_table_leaves_the_lessons():
    page, _ = visit(Table(np.zeros((4, 2)), [0, 1, 0, 1]))
    assert "two numeric columns" in page.parts["complaint"].text
    assert page.run.settings.data == "line"


def test_the_same_column_twice_is_a_message():
    page, user = visit(Table(*load_diabetes(return_X_y=True)))
    user.turn(up=page.parts["across"].value)
    assert "two different columns" in page.parts["message"].text
