"""Type, shape and value factoids, and the facts made of them."""

# ruff: noqa: F401

from .containers import Container, Fact, MapFact, OptionalFact, SequenceFact, map_symbolic
from .lattice import Element
from .shapes import ShapeFactoid
from .tensor import InferenceFact, TypedFact
from .types import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT64,
    INTEGER_RANGES,
    STRING,
    DTypeLike,
    TypeFactoid,
    numpy_type,
    type_name,
    type_number,
)
from .values import ValueFactoid, is_constant

__all__ = [
    "Container",
    "DTypeLike",
    "Element",
    "Fact",
    "InferenceFact",
    "MapFact",
    "OptionalFact",
    "SequenceFact",
    "ShapeFactoid",
    "TypeFactoid",
    "TypedFact",
    "ValueFactoid",
    "numpy_type",
    "type_name",
    "type_number",
]
