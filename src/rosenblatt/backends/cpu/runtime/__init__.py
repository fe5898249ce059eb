"""What runs kernels: emitting, compiling and caching them, their memory, and threads."""
