"""Bounds on all elements of a tensor: the lattice, its transfer functions, and the limits that lookups set."""

from . import arithmetic, functions, movement, reductions  # noqa: F401
