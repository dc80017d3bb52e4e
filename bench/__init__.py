"""Measurements of speed and scale. See docs/figures.md."""
