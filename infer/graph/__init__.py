"""A thin layer over the ONNX protobuf: nodes and their order, subgraphs, schemas, stored tensors, files."""

from ..facts.types import BOOL, DOUBLE, FLOAT, INT64, INTEGER_RANGES, STRING, numpy_type, type_bits
from ..facts.values import is_constant
from .arrays import MAX_ARRAY_RANK, from_array, holds_bit_patterns, to_array
from .atomic import replacing
from .calls import called_functions
from .constants import comparable, constant_tensor, element_limit, map_array, read_array, read_elements
from .declarations import read_type, write_type
from .external import (
    ModelFolder,
    absent_identity,
    data_file,
    location_of,
    place_of,
    refusals,
    release_mapped_pages,
    with_data,
)
from .files import ModelLike, copy_fields, load, load_with_folder, model_and_folder, save, set_metadata
from .nesting import MAX_NESTING, counter_outputs, free_names, graphs_in, subgraphs
from .node import SourceNode, attribute_value
from .order import evaluation_order, topological_order
from .outputs import check_outputs
from .schemas import find_schema, is_beyond_schemas, opset_versions, schema_function
from .text import parse_text, to_text
from .weights import external_tensors, point_to, stored_tensors

__all__ = [
    "BOOL",
    "DOUBLE",
    "FLOAT",
    "INT64",
    "INTEGER_RANGES",
    "MAX_ARRAY_RANK",
    "MAX_NESTING",
    "STRING",
    "ModelFolder",
    "ModelLike",
    "SourceNode",
    "absent_identity",
    "attribute_value",
    "called_functions",
    "check_outputs",
    "comparable",
    "constant_tensor",
    "copy_fields",
    "counter_outputs",
    "data_file",
    "element_limit",
    "evaluation_order",
    "external_tensors",
    "find_schema",
    "free_names",
    "from_array",
    "graphs_in",
    "holds_bit_patterns",
    "is_beyond_schemas",
    "is_constant",
    "load",
    "load_with_folder",
    "location_of",
    "map_array",
    "model_and_folder",
    "numpy_type",
    "opset_versions",
    "parse_text",
    "place_of",
    "point_to",
    "read_array",
    "read_elements",
    "read_type",
    "refusals",
    "release_mapped_pages",
    "replacing",
    "save",
    "schema_function",
    "set_metadata",
    "stored_tensors",
    "subgraphs",
    "to_array",
    "to_text",
    "topological_order",
    "type_bits",
    "with_data",
    "write_type",
]
