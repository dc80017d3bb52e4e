"""Facts to and from the types that ONNX declares on values."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnx import TensorShapeProto, TypeProto

from ..dims import Dim, Expr
from ..facts import Fact, InferenceFact, MapFact, OptionalFact, SequenceFact, ShapeFactoid, TypeFactoid

PLACEHOLDERS = frozenset({"", "?", "-1", "*", "None", "none", "null"})
"""Dim names that exporters write for "some size": two of them need not be equal."""


def read_type(declared: TypeProto, named: Callable[[str], Dim | None]) -> Fact:
    """`named` gives the meaning of a dim's name."""

    def dim(entry: TensorShapeProto.Dimension) -> Dim | None:
        if entry.HasField("dim_value"):
            return entry.dim_value if entry.dim_value >= 0 else None
        return None if entry.dim_param.strip() in PLACEHOLDERS else named(entry.dim_param)

    match declared.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as field:
            tensor = getattr(declared, field)
            shape = ShapeFactoid(tuple(map(dim, tensor.shape.dim[:])), not tensor.HasField("shape"))
            return InferenceFact(TypeFactoid(tensor.elem_type), shape)
        case "sequence_type":
            return SequenceFact(read_type(declared.sequence_type.elem_type, named))
        case "optional_type":
            return OptionalFact(read_type(declared.optional_type.elem_type, named))
        case "map_type":
            return MapFact(TypeFactoid(declared.map_type.key_type), read_type(declared.map_type.value_type, named))
    return InferenceFact()


def dim_names(declared: TypeProto) -> list[str]:
    """Those that `read_type` asks the meaning of, in that order."""
    if declared.HasField("tensor_type"):
        names = [entry.dim_param for entry in declared.tensor_type.shape.dim[:]]
        return [name for name in names if name.strip() not in PLACEHOLDERS]
    names = []
    read_type(declared, names.append)
    return names


def declared_dims(declared: TypeProto) -> Sequence[TensorShapeProto.Dimension]:
    """Those of a tensor, or of the tensors that a sequence, an optional or a map holds."""
    match declared.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as field:
            return list(getattr(declared, field).shape.dim)
        case "sequence_type" | "optional_type" as field:
            return declared_dims(getattr(declared, field).elem_type)
        case "map_type":
            return declared_dims(declared.map_type.value_type)
    return []


def write_type(fact: Fact, spell: Callable[[Expr], str]) -> TypeProto | None:
    """None if an element type is unknown: ONNX has no way to declare a shape alone."""
    if isinstance(fact, InferenceFact):
        return tensor_type(fact.dtype, fact.dims, spell) if fact.dtype else None
    inner, result = write_type(fact.element, spell), TypeProto()
    if inner is None:
        return None
    if isinstance(fact, MapFact):
        result.map_type.key_type = fact.key.dtype
        result.map_type.value_type.CopyFrom(inner)
    else:
        (result.sequence_type if isinstance(fact, SequenceFact) else result.optional_type).elem_type.CopyFrom(inner)
    return result


def tensor_type(dtype: int, dims: tuple[Dim | None, ...] | None, spell: Callable[[Expr], str]) -> TypeProto:
    result = TypeProto()
    tensor = result.tensor_type
    tensor.elem_type = dtype
    if dims is not None:
        tensor.shape.SetInParent()
        add = tensor.shape.dim.add
        for dim in dims:
            if isinstance(dim, Expr):
                add().dim_param = spell(dim)
            elif dim is None:
                add()
            else:
                add().dim_value = dim
    return result
