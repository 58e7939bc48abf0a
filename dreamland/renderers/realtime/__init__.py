"""The `realtime` generator: a small network that repaints a shaded frame in one pass."""
