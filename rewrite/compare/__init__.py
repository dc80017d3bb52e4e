"""Measuring how far apart two models are that are not meant to be equal. It is a measurement, and never a proof."""

from .models import compare
from .precision import why_not_equal
from .results import ModelComparison

__all__ = ["ModelComparison", "compare", "why_not_equal"]
