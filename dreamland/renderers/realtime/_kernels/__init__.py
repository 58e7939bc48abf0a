"""Numba kernels that run the steps of `description` on one CPU core, in 16-bit integers."""
