"""Values for the attributes and inputs of one node that suit its first input and each other."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from math import prod
from typing import Any

from onnx import AttributeProto, TensorProto, defs

from ...ir.schemas import BROADCASTING
from .choices import Chooser
from .draft import Size, TensorType

_END = 2**63 - 1
_WINDOWED = ("Conv", "ConvInteger", "ConvTranspose", "AveragePool", "MaxPool", "LpPool")
_PER_CHANNEL = ("BatchNormalization", "InstanceNormalization", "GroupNormalization")
_RANKS = {
    **dict.fromkeys((*_WINDOWED, "GlobalAveragePool", "GlobalMaxPool", "InstanceNormalization"), (3, 4, 5)),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth", "LRN", "Resize"), (4,)),
    **dict.fromkeys(("BatchNormalization", "Trilu"), (2, 3, 4, 5)),
    "Gemm": (2,),
}
_STRING_VALUES = {
    "auto_pad": ("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
    "Pad.mode": ("constant", "constant", "reflect", "edge"),
    "DepthToSpace.mode": ("DCR", "CRD"),
    "Resize.mode": ("nearest", "linear"),
    "coordinate_transformation_mode": ("half_pixel", "asymmetric", "align_corners"),
    "nearest_mode": ("round_prefer_floor", "floor", "ceil"),
    "keep_aspect_ratio_policy": ("stretch",),
    "direction": ("LEFT", "RIGHT"),
}


def first_input(chooser: Chooser, op_type: str, preferred: TensorType) -> TensorType:
    """A type for the first input, as near to the preferred one as the operator allows."""
    ranks = _RANKS.get(op_type)
    dims = preferred.dims if ranks is None or len(preferred.dims) in ranks else chooser.dims(chooser.choice(ranks))
    if op_type in (*_WINDOWED, *_PER_CHANNEL):
        room = chooser.one_of(0, 3, 3) * (op_type in _WINDOWED)
        space = [dim if isinstance(dim, str) else dim + room for dim in dims[2:]]
        dims = (dims[0], dims[1] if isinstance(dims[1], int) else chooser.one_of(2, 4), *space)
    if op_type == "Squeeze" and 1 not in dims:
        at = chooser.randint(0, len(dims))
        dims = (*dims[:at], 1, *dims[at:])
    return TensorType(preferred.dtype, dims)


class ParameterChooser:
    """`draw` gives a value, or the shape of a tensor as a tuple. `given` are the parameters that the node has."""

    def __init__(
        self, chooser: Chooser, schema: defs.OpSchema, dims: tuple[Size, ...], given: Mapping[str, Any]
    ) -> None:
        self.chooser, self.schema, self.op_type = chooser, schema, schema.name
        self.dims, self.rank, self.given = dims, len(dims), given

    def draw(self, name: str) -> Any:
        """None if the parameter is best left out."""
        if words := _STRING_VALUES.get(f"{self.op_type}.{name}", _STRING_VALUES.get(name)):
            return self.chooser.choice(words)
        if name in _BY_NAME:
            return _BY_NAME[name](self)
        return self._attribute(name) if name in self.schema.attributes else self._operand(name)

    def _attribute(self, name: str) -> Any:
        chooser, declared = self.chooser, self.schema.attributes[name]
        attribute_type: Any = declared.type
        kind = int(attribute_type)
        if kind == AttributeProto.INT:
            return chooser.integer(0, 1) if declared.default_value.type else chooser.integer(0, 1, 2, 3)
        if kind == AttributeProto.FLOAT:
            return chooser.one_of(declared.default_value.f, chooser.number(), chooser.number())
        if kind == AttributeProto.STRING:
            quoted = re.findall(r"""["'`](\w+)["'`]""", declared.description)
            return chooser.choice([*quoted, declared.default_value.s.decode()]) or None
        return self.integers(self.rank, 1, 2) if kind == AttributeProto.INTS else None

    def _operand(self, name: str) -> tuple[Size, ...]:
        chooser, dims, op_type, given = self.chooser, self.dims, self.op_type, self.given
        if op_type in _PER_CHANNEL:
            return dims[1:2]
        if op_type in ("LayerNormalization", "RMSNormalization"):
            return dims[given.get("axis", -1) :]
        if op_type in _WINDOWED:
            return self._filters() if name in ("W", "w") else (self._features(),) if name == "B" else ()
        if op_type == "Gemm" and self.rank == 2:
            rows, inner = dims[:: -1 if given.get("transA") else 1]
            matrix = (inner, self._features())[:: -1 if given.get("transB") else 1]
            return matrix if name == "B" else chooser.broadcastable((rows, self._features()))[-2:]
        if op_type == "MatMul":
            matrix = (*dims[-1:], self._features())
            return tuple(chooser.one_of(matrix, matrix, dims[-1:], (*chooser.broadcastable(dims[:-2]), *matrix)))
        if op_type == "Concat" and dims:
            axis = given.get("axis", 0) % self.rank
            return (*dims[:axis], chooser.one_of(dims[axis], chooser.size(), chooser.size(), 0), *dims[axis + 1 :])
        return (
            chooser.broadcastable(dims) if op_type in BROADCASTING or chooser.chance(0.5) else chooser.one_of((), dims)
        )

    def _features(self) -> Size:
        """As many output features as come in, so that a type that is preferred for the input also suits the output."""
        return self.dims[1 if self.op_type in _WINDOWED else -1] if self.rank > 1 else 2

    def _filters(self) -> tuple[Size, ...]:
        channels = self._features()
        share = channels // self.given.get("group", 1) if isinstance(channels, int) else channels
        return channels, share, *self.given.get("kernel_shape", self.integers(self.rank - 2, 1, 2, 3))

    def integers(self, count: int, *usual: int) -> list[int]:
        """So many of the usual numbers, now and then all the same."""
        return (
            [self.chooser.choice(usual)] * count if self.chooser.chance(0.3) else self.chooser.choices(usual, k=count)
        )

    def _maybe_negative(self, axis: int, rank: int) -> int:
        return axis - rank if self.chooser.chance(0.3) else axis

    def axis(self) -> int:
        return self._maybe_negative(self.chooser.randrange(self.rank or 1), self.rank)

    def sliced_axes(self) -> int:
        """How many axes a Slice works on."""
        lists = [
            self.given[name] for name in ("axes", "steps", "starts", "ends") if isinstance(self.given.get(name), list)
        ]
        return len(lists[0]) if lists else min(self.chooser.one_of(1, 1, 1, 2, self.rank), self.rank)

    def bounds(self, name: str) -> list[int]:
        """The `starts` or `ends` of a Slice. They mostly go the way of its steps, and often take in the whole axis."""
        steps = self.given["steps"] if isinstance(self.given.get("steps"), list) else [1] * self.sliced_axes()
        whole = [(0, _END) if step > 0 else (-1, -_END) for step in steps]
        usual = (0, 1, 2, -1, -2) if name == "starts" else (0, 1, 2, 3, -1, 1000)
        return [pair[name == "ends"] if self.chooser.chance(0.55) else self.chooser.integer(*usual) for pair in whole]

    def axes(self) -> list[int]:
        added = self.chooser.one_of(1, 1, 2) * (self.op_type == "Unsqueeze")
        rank = self.rank + added
        options = [axis for axis in range(rank) if self.op_type != "Squeeze" or self.dims[axis] == 1]
        count = added or (self.sliced_axes() if "starts" in self.given else self.chooser.one_of(1, 1, 1, 2, rank))
        chosen = self.chooser.sample(options, min(count, len(options)))
        if self.chooser.chance(0.7):
            chosen = sorted(chosen)
        return [self._maybe_negative(axis, rank) for axis in chosen]

    def perm(self) -> list[int]:
        axes = list(range(self.rank))
        last_two = [*axes[:-2], *axes[-2:][::-1]]
        return self.chooser.choice([axes, last_two, *[self.chooser.sample(axes, self.rank) for _ in range(4)]])

    def pads(self) -> list[int]:
        if self.op_type != "Pad":
            return self.integers(2 * (self.rank - 2), 0, 1)
        rank = len(self.given["axes"]) if isinstance(self.given.get("axes"), list) else self.rank
        unpadded = self.chooser.one_of(0, 2) if rank > 2 else 0
        amounts = self.chooser.one_of((0, 1), (0, 1, 2), (0, 1, 2), (-1, 0, 1))
        return [
            amount for _ in ("begin", "end") for amount in (*[0] * unpadded, *self.integers(rank - unpadded, *amounts))
        ]

    def shape(self) -> list[int]:
        chooser, dims = self.chooser, self.dims
        if self.op_type != "Reshape":
            return list(chooser.fixed_shape(chooser.broadcastable(dims)))
        at = chooser.randint(0, self.rank)
        head, tail = [dim if isinstance(dim, int) else 0 for dim in dims[:at]], dims[at:]
        fixed = [dim for dim in tail if isinstance(dim, int)]
        if len(fixed) < len(tail):
            return [*head, *chooser.one_of([-1], [-1, 1], [1, -1], [-1, *fixed], [*fixed, -1], [-1, 2])]
        return [*head, *chooser.one_of(fixed, fixed[::-1], [prod(fixed)], [1, *fixed], [-1, *fixed[1:]], [-1, 2])]

    def _size_on_axis(self) -> int:
        size = self.dims[self.given.get("axis", 0) % self.rank] if self.dims else 1
        return size if isinstance(size, int) and size else self.chooser.one_of(2, 3)

    def indices(self) -> Any:
        chooser, size = self.chooser, self._size_on_axis()
        some = [chooser.randrange(-size, size) for _ in range(size + 1)]
        return chooser.one_of(
            some[0], some[:1], some[:2], some[:size], [some[:2]], list(range(size)), (chooser.size(),)
        )

    def split(self) -> list[int]:
        size = self._size_on_axis()
        cuts = sorted(self.chooser.randint(0, size) for _ in range(self.given.get("outputs", 2) - 1))
        return [end - start for start, end in zip([0, *cuts], [*cuts, size])]

    def group(self) -> int:
        channels = self._features()
        return self.chooser.choice(
            [n for n in (1, 2, 3, 4) if n == 1 or (isinstance(channels, int) and channels % n == 0)]
        )


_BY_NAME: dict[str, Callable[[ParameterChooser], Any]] = {
    "axis": ParameterChooser.axis,
    "axes": ParameterChooser.axes,
    "perm": ParameterChooser.perm,
    "pads": ParameterChooser.pads,
    "shape": ParameterChooser.shape,
    "indices": ParameterChooser.indices,
    "split": ParameterChooser.split,
    "group": ParameterChooser.group,
    "start": ParameterChooser.axis,
    "end": ParameterChooser.axis,
    "starts": lambda node: node.bounds("starts"),
    "ends": lambda node: node.bounds("ends"),
    "steps": lambda node: node.integers(node.sliced_axes(), 1, 1, 1, 2, -1, -1, -2),
    "repeats": lambda node: node.integers(node.rank, 1, 1, 2),
    "kernel_shape": lambda node: node.integers(node.rank - 2, 1, 2, 3),
    "strides": lambda node: node.integers(node.rank - 2, 1, 2),
    "dilations": lambda node: node.integers(node.rank - 2, 1, 1, 2),
    "output_padding": lambda node: [node.chooser.randrange(stride) for stride in node.given.get("strides", ())] or None,
    "output_shape": lambda node: None,
    "num_outputs": lambda node: None if "split" in node.given else node.given.get("outputs"),
    "to": lambda node: node.chooser.one_of(node.chooser.dtype(), node.chooser.dtype(lambda t: t != TensorProto.FLOAT)),
    "stash_type": lambda node: TensorProto.FLOAT,
    "blocksize": lambda node: 2,
    "epsilon": lambda node: node.chooser.one_of(1e-5, 1e-3, 0.25),
    "ratio": lambda node: node.chooser.one_of(0, 0.5),
    "training_mode": lambda node: int(node.op_type == "Dropout" and node.chooser.chance(0.5)),
    "k": lambda node: node.chooser.integer(-1, 0, 1),
    "roi": lambda node: None,
    "sizes": lambda node: None,
    "scales": lambda node: [*[1.0] * min(node.rank, 2), *node.integers(node.rank - 2, 1, 2, 3)],
    "position": lambda node: node.chooser.integer(0, 0, 1, -1),
    "K": lambda node: [node.chooser.integer(1, 2)],
    **dict.fromkeys(("min", "max", "constant_value"), lambda node: node.chooser.number()),
}
