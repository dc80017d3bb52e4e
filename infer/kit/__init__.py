"""What operator rules are written with, the built-in ones and yours. docs/operator-rules.md is its manual."""

from ..constraints.store import Assumed
from ..facts.containers import Chunks, element_type, kind_of
from ..facts.types import BOOL, DOUBLE, FLOAT, INT32, INT64, INTEGER_RANGES, STRING, UINT8
from ..graph.constants import constant_tensor, element_limit
from ..solver import Pending, Site, Sketch, Tensor
from .conditions import require_in_range, require_one_element, require_unless_empty, simplify_condition
from .containers import as_sequence, common_fact, computed_fact, declared_kind
from .notation import NamedDims, relate
from .operations import joined_dims, like_concat, like_gemm, like_matmul, matmul_dims
from .producers import ancestors, recent_peers, same_value
from .registry import op
from .settings import input_or_attribute, known_constants, only_element, only_int, positive_int, positive_ints
from .shapes import at_least_rank, broadcasts_to, divide_evenly, nonempty, reduced_dims, source_rank, with_dim
from .values import (
    element_array,
    fill_value,
    filled_with,
    float_element,
    holds_stored,
    identical,
    rearranged,
    stored_elements,
)
from .windows import Window, image_dims, like_conv, like_pool, read_windows

__all__ = [
    "BOOL",
    "DOUBLE",
    "FLOAT",
    "INT32",
    "INT64",
    "INTEGER_RANGES",
    "STRING",
    "UINT8",
    "Assumed",
    "Chunks",
    "NamedDims",
    "Pending",
    "Site",
    "Sketch",
    "Tensor",
    "Window",
    "ancestors",
    "as_sequence",
    "at_least_rank",
    "broadcasts_to",
    "common_fact",
    "computed_fact",
    "constant_tensor",
    "declared_kind",
    "divide_evenly",
    "element_array",
    "element_limit",
    "element_type",
    "fill_value",
    "filled_with",
    "float_element",
    "holds_stored",
    "identical",
    "image_dims",
    "input_or_attribute",
    "joined_dims",
    "kind_of",
    "known_constants",
    "like_concat",
    "like_conv",
    "like_gemm",
    "like_matmul",
    "like_pool",
    "matmul_dims",
    "nonempty",
    "only_element",
    "only_int",
    "op",
    "positive_int",
    "positive_ints",
    "read_windows",
    "rearranged",
    "recent_peers",
    "reduced_dims",
    "relate",
    "require_in_range",
    "require_one_element",
    "require_unless_empty",
    "same_value",
    "simplify_condition",
    "source_rank",
    "stored_elements",
    "with_dim",
]
