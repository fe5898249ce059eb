"""For each kind of layer, its buffers and the kernel calls that pass rows through it."""
