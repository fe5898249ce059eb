"""The kernels. Each is a function that runs once, at compile time, and emits its own code."""
