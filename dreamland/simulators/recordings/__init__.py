"""Recorded drives in ScenarioNet's format."""
