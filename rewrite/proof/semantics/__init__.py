"""What each operator computes: the conditions under which it runs, the dims of its outputs, and their elements.

None of it comes from `infer.ops`. The two say the same things twice on purpose, so that each checks the other.
"""

from . import operators  # noqa: F401
from .application import MAX_LISTED, SEMANTICS, Conditions, Risk, inside
from .composites import COMPOSITES, OPSET, Composition, body_of
from .definition import COMMUTATIVE, Definition, define
from .formulas import Formulas, corners
from .ranges import PICKING, REARRANGING, equal_by_ranges, range_of
from .reader import MAX_EFFORT, Mode, Reader, Reading
from .tensors import SymbolicTensor, TensorFacts, in_pieces
from .versions import first_equal_version, has_independent_outputs, is_empty_by_default, zero_by_default
from .views import rearranged, rounded_anew

__all__ = [
    "COMMUTATIVE",
    "COMPOSITES",
    "MAX_EFFORT",
    "MAX_LISTED",
    "OPSET",
    "PICKING",
    "REARRANGING",
    "SEMANTICS",
    "Composition",
    "Conditions",
    "Definition",
    "Formulas",
    "Mode",
    "Reader",
    "Reading",
    "Risk",
    "SymbolicTensor",
    "TensorFacts",
    "body_of",
    "corners",
    "define",
    "equal_by_ranges",
    "first_equal_version",
    "has_independent_outputs",
    "in_pieces",
    "inside",
    "is_empty_by_default",
    "range_of",
    "rearranged",
    "rounded_anew",
    "zero_by_default",
]
