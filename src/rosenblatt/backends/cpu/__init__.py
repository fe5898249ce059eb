"""The CPU engine: SIMD kernels, and programs that run them without returning to Python."""
