import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rosenblatt.export.columns import column_inputs
from rosenblatt.export.graph import Graph, Port, side_by_side
from rosenblatt.export.writing import write_onnx
from rosenblatt.model.schema import Column, Schema, Spelling
from rosenblatt.tables.extraction import Extractor


def test_a_number_with_odd_cells_takes_a_second_input_for_the_rest(tmp_path):
    size = Column("size", "number", ("", "k"), spelling=Spelling(unit="M"), beyond=(-9.0, 99.0))
    ports, features = column_inputs([size])
    both = side_by_side([feature.astype(np.float64) for feature in features])
    write_onnx(tmp_path / "t.onnx", Graph(ports, [Port("features", both, (2,), "")], {}), "t")
    inputs = {
        "size": np.array([[19], [640], [np.nan], [np.inf], [-np.inf]]),
        "size (rest)": np.array([[""], ["k"], ["varies"], [""], [""]]),
    }
    [got] = (
        pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "t.onnx").run(None, inputs)
    )
    assert_array_equal(got, [[19, 1], [640, 2], [np.nan, 0], [99, 1], [-9, 1]])
    cells = ["19M", "640k", "varies", "inf", "-inf"]
    assert_array_equal(got, Extractor(Schema((size,)))({"size": cells}))
