import onnx
import pytest


@pytest.fixture
def exported(tmp_path):
    """Export a model, check the file against the standard, and open it in onnxruntime."""
    onnxruntime = pytest.importorskip("onnxruntime")

    def export(model):
        path = tmp_path / "model.onnx"
        model.to_onnx(path)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(path, options)

    return export
