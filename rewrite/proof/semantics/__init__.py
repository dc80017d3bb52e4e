"""What each operator computes: a function from the index of an output to its element. Shapes come from `infer`."""

from . import layout, pointwise, reductions, windows  # noqa: F401
from .call import MEANINGS, Call, Risk

__all__ = ["MEANINGS", "Call", "Risk"]
