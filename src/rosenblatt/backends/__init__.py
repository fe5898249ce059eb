"""What runs a network: compiled kernels on the CPU, or PyTorch on a GPU."""
