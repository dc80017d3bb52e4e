"""The lowest IR version that can hold a model."""

from __future__ import annotations

from collections.abc import Iterator

from onnx import ModelProto, TensorProto, TypeProto, helper

from infer.graph import graphs_in, stored_tensors

INITIALIZERS_APART = 4
"""The IR version from which an initializer need not be an input."""

_LAST_TYPES = {4: TensorProto.BFLOAT16, 9: 20, 10: 22, 11: 23, 12: 24, 13: 26}
"""Element types are numbered in the order in which they came. This is the last of each IR version."""

_KINDS_OF_TYPE = {"sequence_type": 6, "map_type": 6, "sparse_tensor_type": 8, "optional_type": 8}


def lowest_ir_version(model: ModelProto) -> int:
    return max(INITIALIZERS_APART, *_needs(model))


def _needs(model: ModelProto) -> Iterator[int]:
    yield helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
    # onnx's table has only the opsets that a release ended with.
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    yield min(row[1] for row in helper.VERSION_TABLE if row[2] >= opset)
    yield from (_of_element(tensor.data_type, model) for tensor in stored_tensors(model))
    for function in model.functions:
        yield 10 if function.overload or function.value_info else 9 if function.attribute_proto else 8
    for graph in graphs_in(model.graph):
        yield 6 if graph.sparse_initializer else 5 if graph.quantization_annotation else 0
        for declared in (*graph.input, *graph.output, *graph.value_info):
            yield _of_type(declared.type, model)
    if model.configuration:
        yield 11


def _of_element(dtype: int, model: ModelProto) -> int:
    return next((version for version, last in _LAST_TYPES.items() if dtype <= last), model.ir_version)


def _of_type(declared: TypeProto, model: ModelProto) -> int:
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return max(_KINDS_OF_TYPE[kind], _of_type(getattr(declared, kind).elem_type, model))
    return _KINDS_OF_TYPE.get(kind or "") or _of_element(declared.tensor_type.elem_type, model)
