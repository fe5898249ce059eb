import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from rosenblatt.cli import main

NAME, LEVEL = '<script>"a"</script>', "$\\oops$ & 町"
LABELS = ["_<b>x", "$5 or $^", "c\x01"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.plot_texts = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if source := dict(attributes).get("src"):
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.plot_texts += ElementTree.fromstring(svg).itertext()

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.parametrize(
    ("target", "other", "sections"),
    [
        ("label", "y", ["Confusion matrix", "Calibration"]),
        ("y", "label", ["Residuals", "Intervals"]),
    ],
)
def test_the_page_is_whole_and_users_text_stays_text(tmp_path, capsys, target, other, sections):
    rng = np.random.default_rng(0)
    x, flag, days = rng.normal(size=600), rng.random(600) < 0.5, rng.integers(0, 400, 600)
    y = x + 2 * flag + days / 100
    columns = {NAME: x, "kind": np.where(flag, LEVEL, "b"), "day": days.astype("datetime64[D]")}
    table, model, page = (tmp_path / name for name in ("t.parquet", "m", "r.html"))
    labels = np.array(LABELS)[np.digitize(y, [2, 4])]
    pl.DataFrame({**columns, "y": y, "label": labels}).write_parquet(table)
    small = ["--effort", "fast", "--width", "32", "--members", "2", "--ignore", other]
    for words in (
        ["fit", table, "--target", target, "--out", model, *small],
        ["evaluate", model, table],
    ):
        assert main([*map(str, words), "--report", str(page)]) == 0
        assert "Warning" not in capsys.readouterr().err
        read = Page(page)
        assert not read.tags & {"script", "b", "link", "a"}
        always = [
            "How good",
            "Errors by segment",
            "Scores",
            "Permutation importance",
            "Partial dependence",
            "Learning curves",
        ]
        assert {*always, *sections, "How each column was read", NAME} <= set(read.texts)
        assert {NAME, LEVEL, *(LABELS[:2] * (target == "label"))} <= set(read.plot_texts)
