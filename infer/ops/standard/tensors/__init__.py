"""Operators that make tensors, or pick and move their elements."""
