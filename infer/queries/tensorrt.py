"""What TensorRT calls an optimization profile: which inputs it must cover, and how its two front ends spell it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Generic, Literal, NamedTuple, TypeVar

from onnx import TensorProto

from ..solver import Site, Tensor
from ..solving import Requirement, Solution
from .gaps import all_sites

Item = TypeVar("Item")

_SIZE_OPERANDS = {
    **dict.fromkeys(("ConstantOfShape", "Range"), slice(0, 3)),
    **dict.fromkeys(("Expand", "OneHot", "Pad", "Reshape", "Split", "Tile", "TopK"), slice(1, 2)),
    "Resize": slice(2, 4),
    "Slice": slice(1, 5),
}
"""The operands whose values give a node's output its shape."""

_LONGEST_SHAPE_TENSOR = 64


class MinOptMax(NamedTuple, Generic[Item]):
    min: Item
    opt: Item
    max: Item


@dataclass(frozen=True)
class ShapeProfile:
    """Three sets of valid input sizes, of which no size is larger in an earlier one."""

    sizes: dict[str, MinOptMax[int]]
    shapes: dict[str, MinOptMax[list[int]]]
    """Of each input whose shape is not fixed in the model. For one whose values are sizes, those values."""
    trtexec: list[str] | None
    """Its arguments, without a shell's quoting. None if it cannot be given the name of an input."""
    onnxruntime: dict[str, str] | None
    """The options of the TensorRT execution provider. None likewise."""
    between: Literal["runs", "refused", "unknown"]
    """Whether all sizes between min and max meet the known requirements."""
    refused: dict[str, int]
    """If not, some that do not."""
    restrictions: list[Requirement]
    """And what those that run meet."""
    notes: list[str]


def trtexec_arguments(shapes: Mapping[str, MinOptMax[list[int]]]) -> list[str] | None:
    """It splits at commas first, and takes a name with a colon in single quotes."""
    if any(sign in name for name in shapes for sign in ",'"):
        return None
    quoted = {f"'{name}'" if ":" in name else name: dims for name, dims in shapes.items()}
    return [f"--{point}Shapes={text}" for point, text in _spelt(quoted)]


def provider_options(shapes: Mapping[str, MinOptMax[list[int]]]) -> dict[str, str] | None:
    """ONNX Runtime ends a name at its first colon, and knows no quoting."""
    if any(sign in name for name in shapes for sign in ",:"):
        return None
    return {f"trt_profile_{point}_shapes": text for point, text in _spelt(shapes)}


def _spelt(shapes: Mapping[str, MinOptMax[list[int]]]) -> Iterator[tuple[str, str]]:
    if shapes:
        for at, point in enumerate(MinOptMax._fields):
            yield point, ",".join(f"{name}:{'x'.join(map(str, dims[at]))}" for name, dims in shapes.items())


def shape_inputs(solution: Solution) -> dict[str, Site]:
    """The integer inputs from whose values some node takes a shape, each with that node."""
    found: dict[str, Site] = {}
    seen: set[Tensor] = set()
    for site in all_sites(solution.scope):
        waiting = list(site.operands[_SIZE_OPERANDS.get(site.op_type, slice(0))])
        while waiting:
            tensor = waiting.pop()
            shape, maker = tensor.fixed_shape, tensor.producer
            if tensor in seen or shape is None or prod(shape) > _LONGEST_SHAPE_TENSOR:
                continue
            seen.add(tensor)
            if maker and maker.op_type not in ("Shape", "Size"):
                waiting += maker.inputs
            elif not maker and (outer := solution.scope.tensors.get(tensor.name)):
                # A subgraph works on copies of the tensors around it.
                if outer is not tensor:
                    waiting.append(outer)
                elif tensor.is_input and tensor.dtype in (TensorProto.INT32, TensorProto.INT64):
                    found[tensor.name] = site
    return found
