"""Operators that have a body. Their rules drive the solver, so unlike all others they use its internals."""
