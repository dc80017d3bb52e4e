"""What rewrite rules need beyond patterns, the match and the builder. The built-in rules use nothing else."""

from ..ir.schemas import BROADCASTING, NUMPY_TYPES, QUANTIZING, UNARY
from ..match.patterns import Pattern
from ..numerics.ranges import value_range
from ..numerics.sensitivity import rounding_matters, sign_of_zero_matters
from ..patch.definition import Replacement
from ..rounding import cancels, is_moderate
from .attention import is_in_attention
from .constants import constant_bytes, fold
from .graph import always_runs, computation, decline, inline, is_output, needs_identity, notes, position
from .reading import INTEGER_TYPES, fixed_shape, given_attributes, reduced_axes
from .sizes import SizeBuilder, equal_values
from .views import VIEWS, reshape_target, reshaped

__all__ = [
    "BROADCASTING",
    "INTEGER_TYPES",
    "NUMPY_TYPES",
    "QUANTIZING",
    "UNARY",
    "VIEWS",
    "Pattern",
    "Replacement",
    "SizeBuilder",
    "always_runs",
    "cancels",
    "computation",
    "constant_bytes",
    "decline",
    "equal_values",
    "fixed_shape",
    "fold",
    "given_attributes",
    "inline",
    "is_in_attention",
    "is_moderate",
    "is_output",
    "needs_identity",
    "notes",
    "position",
    "reduced_axes",
    "reshape_target",
    "reshaped",
    "rounding_matters",
    "sign_of_zero_matters",
    "value_range",
]
