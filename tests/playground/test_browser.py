"""The page in headless Chromium. Each test waits for what the page says, never for a time."""

import os
import re
import shutil

import numpy as np
import polars as pl
import pytest

import rosenblatt
from rosenblatt.interactive.settings import LESSONS
from rosenblatt.plot.wiring import Wiring

pytest.importorskip("bokeh")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

PATIENCE = 120_000
COLUMN = "<img src=x onerror=alert(1)>"
LABEL = "<script>alert(2)</script> $$x$$"


@pytest.fixture(scope="module")
def page():
    names = ("chromium", "chromium-browser", "google-chrome")
    if (path := next(filter(None, map(shutil.which, names)), None)) is None:
        pytest.skip("there is no Chromium or Chrome on the PATH")
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), [COLUMN, "$$b$$"])
    y = np.where(X[COLUMN] > 0, LABEL, "plain")
    with rosenblatt.playground(X, y) as playground, playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, chromium_sandbox=not root)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        page.faults = faults = []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = (playground.url, "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(playground.url)
        yield page
        browser.close()


@pytest.fixture(autouse=True)
def no_errors_and_no_other_sites(page):
    yield
    assert page.faults == []


def press(page, name):
    page.get_by_role("button", name=name).click()


def begin(page, number):
    lesson = LESSONS[number - 1]
    press(page, lesson.title)
    expect(page.get_by_text(lesson.text)).to_be_visible()
    expect(page.locator("pre.code")).to_contain_text("cycle(batches), 0)")


def finish(page, number):
    """Play a lesson to its end. Return its message, and the scores beside the curves."""
    begin(page, number)
    page.get_by_label("Speed").select_option(label="200 passes a second")
    press(page, "Play")
    message = page.get_by_role("status").inner_text()
    expect(page.locator("pre.code")).to_contain_text(re.compile(r"cycle\(batches\), [1-9]"))
    assert_the_code_gives_the_weights_drawn(page)
    scores = page.locator(".row", has_text="Training:").inner_text()
    return message, [float(n) for n in re.findall(r"\d[\d.e+-]*", scores.partition("Training")[2])]


def assert_the_code_gives_the_weights_drawn(page):
    names = {}
    exec(page.locator("pre.code").inner_text(), names)
    wiring = Wiring(names["model"])
    read = "name => [...Bokeh.documents[0].get_model_by_name(name).data.value]"
    for name, arrays in (("weights", wiring.weights), ("biases", wiring.biases)):
        assert page.evaluate(read, name) == np.concatenate([a.ravel() for a in arrays]).tolist()


def test_the_perceptron_converges(page):
    message, (wrong, _) = finish(page, 1)
    assert message.startswith("Converged") and wrong == 0


def test_it_cannot_learn_xor(page):
    message, (wrong,) = finish(page, 2)
    assert message.startswith("Paused after 2 passes") and wrong >= 25


def test_a_feature_map_can(page):
    message, (wrong,) = finish(page, 3)
    assert message.startswith("Converged") and wrong == 0


def test_so_can_a_hidden_layer(page):
    message, (loss, wrong) = finish(page, 4)
    assert message.startswith("Paused after 150 passes") and loss < 0.1 and wrong == 0


def test_too_high_a_rate_diverges(page):
    message, (loss, _) = finish(page, 5)
    assert message.startswith("Training diverged") and loss > 1e9


def test_a_large_network_overfits(page):
    message, (loss, wrong, test_loss, test_wrong) = finish(page, 6)
    assert message.startswith("Paused after 500 passes")
    assert loss < 0.1 < 0.7 < test_loss and wrong < test_wrong


def test_clicking_and_stepping(page):
    begin(page, 2)
    page.get_by_label("Data set").select_option(label="OR gate")
    expect(page.locator("pre.code")).to_contain_text("logic_gate('or')")
    picture = page.locator("section", has_text="What it predicts").locator(".bk-events")
    size = picture.bounding_box()
    picture.click(position={"x": 0.85 * size["width"], "y": 0.75 * size["height"]})
    expect(page.get_by_text("the point that you clicked, ringed in bold at (1, 0)")).to_be_visible()
    expect(page.locator(".sums")).to_contain_text("w1[0,0] ← 0 - 1 × (-1) = 1")
    page.get_by_label("Clicking the picture").select_option(label="Adds to class 1")
    picture.click(position={"x": size["width"] / 2, "y": size["height"] / 2})
    expect(page.locator("pre.code")).to_contain_text("np.append(targets, [1])")
    press(page, "One pass")
    press(page, "One step")
    expect(page.locator("pre.code")).to_contain_text("cycle(batches), 6)")
    assert_the_code_gives_the_weights_drawn(page)


def test_the_users_text_stays_text_and_fits_a_phone(page):
    page.get_by_label("Data set").select_option(label="Your table")
    expect(page.locator(".small")).to_contain_text(LABEL)
    expect(page.locator("pre.code")).to_contain_text(COLUMN)
    assert page.locator("main img, main script").count() == 0
    page.set_viewport_size({"width": 380, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 380")
    page.set_viewport_size({"width": 1400, "height": 1000})
