import pytest

torch = pytest.importorskip("torch", reason="this back end needs PyTorch")


@pytest.fixture(scope="module", params=["torch:cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # tensors this small only make more threads wait
    yield request.param
    torch.set_num_threads(threads)
