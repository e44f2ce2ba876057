"""Hot kernels as the host's code: their graph for `backends.jit`, and how threads go there and come back."""
