"""Patterns, and finding them in a graph."""
