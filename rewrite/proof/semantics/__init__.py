"""What each operator computes: the conditions under which it runs, the dims of its outputs, and their elements.

None of it comes from `infer.ops`. The two say the same things twice on purpose, so that each checks the other.
"""

from . import operators  # noqa: F401
from .application import MAX_LISTED, SEMANTICS, Conditions, Risk
from .composites import COMPOSITES, OPSET, Composition, body_of
from .definition import COMMUTATIVE, Definition, define
from .formulas import corners
from .reader import MAX_EFFORT, Mode, Reader, Reading
from .tensors import SymbolicTensor, TensorFacts

__all__ = [
    "COMMUTATIVE",
    "COMPOSITES",
    "MAX_EFFORT",
    "MAX_LISTED",
    "OPSET",
    "SEMANTICS",
    "Composition",
    "Conditions",
    "Definition",
    "Mode",
    "Reader",
    "Reading",
    "Risk",
    "SymbolicTensor",
    "TensorFacts",
    "body_of",
    "corners",
    "define",
]
