"""Drawing scenery and actors as layers, on a CPU or a GPU."""
