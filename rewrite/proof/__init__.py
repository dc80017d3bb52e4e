"""Proving that two models, or two parts of one, compute the same."""

from ..replay import Counterexample, Difference
from .kernel import Grade
from .models import verify
from .verdict import Outcome

__all__ = ["Counterexample", "Difference", "Grade", "Outcome", "verify"]
