"""When this family's rules are tried, relative to the others."""

FUSION = 20
"""Fusions come early, since other rules would take their parts apart."""

LATE = -10
"""For rules that would stand in the way of better ones."""
