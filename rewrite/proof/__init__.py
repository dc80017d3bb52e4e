"""Proving that two models, or two parts of one, compute the same."""

from .models import verify
from .verdict import Counterexample, Difference, Grade, Outcome

__all__ = ["Counterexample", "Difference", "Grade", "Outcome", "verify"]
