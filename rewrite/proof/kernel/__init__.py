"""The only code that may accept an equality.

It starts from premises, and establishes every other fact by the operators' semantics. Two helpers are handed to it. A
`Strategy` chooses what to try, and a fault in it can only lose a proof. `ShapeRules` describe the operators that have
no semantics, and all that is taken from them is listed in the proof's `Basis`.
"""

from .advice import Attempt, OpaqueNode, Strategy, Suspect
from .basis import AMPLIFIES, VACUOUS, Basis, Borrowed, Grade, Obstacle
from .borrowing import inputs_of_body
from .cases import by_cases, by_tests
from .conclusion import compare_sides, fill_store, input_tensor
from .constants import digest
from .equality import shape_difference
from .premises import Premises, Stated
from .scope import Names, ProofScope
from .side import ShapeRules, Side, Suggested
from .structure.bodies import body_scope
from .walk import add_graph, add_nodes

__all__ = [
    "AMPLIFIES",
    "VACUOUS",
    "Attempt",
    "Basis",
    "Borrowed",
    "Grade",
    "Names",
    "Obstacle",
    "OpaqueNode",
    "Premises",
    "ProofScope",
    "ShapeRules",
    "Side",
    "Stated",
    "Strategy",
    "Suggested",
    "Suspect",
    "add_graph",
    "add_nodes",
    "body_scope",
    "by_cases",
    "by_tests",
    "compare_sides",
    "digest",
    "fill_store",
    "input_tensor",
    "inputs_of_body",
    "shape_difference",
]
