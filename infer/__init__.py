"""Types, symbolic shapes and values of the tensors of an ONNX model."""

from .analysis import Analysis, analyze, infer_shapes
from .errors import ConflictError, FactoidError, ModelError, NotTypedError, ParseError, UsageError
from .facts import InferenceFact, TypedFact
from .kit.registry import op
from .solver import Site

__all__ = [
    "Analysis",
    "ConflictError",
    "FactoidError",
    "InferenceFact",
    "ModelError",
    "NotTypedError",
    "ParseError",
    "Site",
    "TypedFact",
    "UsageError",
    "analyze",
    "infer_shapes",
    "op",
]
