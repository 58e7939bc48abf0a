"""Data sets, the renderers' trainers, and their evaluation."""
