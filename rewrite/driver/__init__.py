"""Passes, their registry, and the pipeline that takes a model from reading to writing."""
