"""Symbolic integers and conditions on them."""

from . import operators  # noqa: F401
from .bridges import to_sympy, to_z3
from .choices import broadcast, broadcastable, maximum, minimum, select
from .conditions import all_of, any_of, eq, implies, ne, negate
from .division import ceildiv
from .evaluation import evaluate, holds, substitute, substitute_in
from .expr import MAX_SIZE, Cond, Condition, Dim, Expr, product, symbol, symbols_of
from .parsing import parse_condition, parse_dim
from .printing import text

__all__ = [
    "MAX_SIZE",
    "Cond",
    "Condition",
    "Dim",
    "Expr",
    "all_of",
    "any_of",
    "broadcast",
    "broadcastable",
    "ceildiv",
    "eq",
    "evaluate",
    "holds",
    "implies",
    "maximum",
    "minimum",
    "ne",
    "negate",
    "parse_condition",
    "parse_dim",
    "product",
    "select",
    "substitute",
    "substitute_in",
    "symbol",
    "symbols_of",
    "text",
    "to_sympy",
    "to_z3",
]
