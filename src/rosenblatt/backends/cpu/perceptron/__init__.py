"""The perceptron, whose rule needs kernels of its own."""
