"""A thin layer over the ONNX protobuf: nodes in evaluation order, stored tensors, files."""

from . import files
from .constants import comparable, element_limit
from .node import MAX_NESTING, SourceNode, attribute_value, subgraphs
from .order import evaluation_order

__all__ = [
    "MAX_NESTING",
    "SourceNode",
    "attribute_value",
    "comparable",
    "element_limit",
    "evaluation_order",
    "files",
    "subgraphs",
]
