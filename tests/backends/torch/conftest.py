import pytest

torch = pytest.importorskip("torch", reason="this back end needs PyTorch")


@pytest.fixture(scope="module", params=["torch:cpu", *["cuda"] * torch.cuda.is_available()])
def device(request, one_torch_thread):
    return request.param
