"""The groups that a node's cost is booked to: the whole model, its operator, and each module that it is in."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from onnx import NodeProto

ModulePath: TypeAlias = tuple[str, ...]

_SCOPES_KEY = "pkg.torch.onnx.name_scopes"
_WEIGHT = re.compile(r"([\w.]+)\.weight(?:_\w+)?")


class CostGroup(NamedTuple):
    kind: Literal["operator", "within", "directly in"]
    path: tuple[str, ...]


WHOLE = CostGroup("within", ())


def groups_of(op_type: str, module: ModulePath) -> Iterable[CostGroup]:
    yield CostGroup("operator", (op_type,))
    yield CostGroup("directly in", module)
    yield from (CostGroup("within", module[:depth]) for depth in range(len(module) + 1))


def module_of(node: NodeProto) -> ModulePath:
    """From a name such as `/encoder/layer.0/MatMul`. PyTorch's newer exporter has it in metadata and weights' names."""
    if "/" in node.name.strip("/"):
        return tuple(part for part in node.name.strip("/").split("/")[:-1] if part)
    for entry in node.metadata_props:
        if entry.key == _SCOPES_KEY:
            return _split("".join(re.findall(r"'([^']*)'", entry.value)[-2:-1]))
    return next((_split(match[1]) for name in node.input if (match := _WEIGHT.fullmatch(name))), ())


def _split(dotted: str) -> ModulePath:
    """An index stays with its list: `layer.0`."""
    return tuple(part for part in re.split(r"\.(?!\d)", dotted) if part)
