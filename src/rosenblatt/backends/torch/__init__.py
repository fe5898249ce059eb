"""Training through PyTorch, for a GPU. No other part of the package imports PyTorch."""
