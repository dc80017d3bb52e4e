"""Type, shape and value factoids, and the facts made of them."""

from .containers import Container, Fact, MapFact, OptionalFact, SequenceFact
from .lattice import Element
from .shapes import ShapeFactoid
from .tensor import InferenceFact, TypedFact
from .types import TypeFactoid
from .values import ValueFactoid

__all__ = [
    "Container",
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
]
