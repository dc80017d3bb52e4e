"""Operators that compute with elements: one by one, as matrices, along axes, or as quantized codes."""
