import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient


@pytest.mark.parametrize(
    ("name", "result"),
    [("perceptron", "Converged: True"), ("mlp", "of all 1,024 rows"), ("table", "agrees: True")],
)
def test_the_notebook_runs_without_a_warning(name, result, tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "examples" / f"{name}.ipynb", 4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert result in printed and "Warning" not in printed
    shown = {kind for output in outputs for kind in output.get("data", {})}
    assert {"image/png", "text/html"} <= shown
    assert re.search(r"Training █+ 100%", printed) if name == "table" else "text/markdown" in shown
