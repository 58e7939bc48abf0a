"""Scripts that run in the simulator's interpreter. Nothing here imports `dreamland`."""
