"""Simulators run the physics and send state, never pixels: a map once, and poses at each step."""
