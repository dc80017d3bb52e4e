"""Floats as a runtime computes them: the results of nodes on constants, and where tiny differences matter."""
