"""How the axes of a node's inputs become those of its outputs, written as an Einsum equation is."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from infer.kit import Pending, Site, Tensor

Labels: TypeAlias = tuple[Hashable, ...]
"""One for each axis of a tensor."""


@dataclass(frozen=True)
class AxisMap:
    """Along a label, position `p` of an output is computed from position `p` of the inputs alone.

    That does not hold for a label that is `mixed` or `moved`, nor for one that the output lacks.
    """

    operands: Mapping[int, Labels]
    """By position. An input that is left out here is a setting, on which any element may depend."""
    results: Mapping[int, Labels]
    mixed: Collection[Hashable] = ()
    """Elements at different positions are combined, as by a Softmax."""
    moved: Collection[Hashable] = ()
    """Positions or the length change, as in a Slice."""
    shapes: Collection[int] = ()
    """The inputs that bear on the outputs' dims, and on nothing else."""
    unread: Collection[int] = ()
    """The inputs of which only the type counts."""
    broadcasts: bool = False
    """Whether an axis of 1 is stretched to the length that the others have."""
    shares_scale: bool = False
    """Whether it quantizes by a scale that it takes from all elements. The labels leave that out."""

    def keeps(self, label: Hashable) -> bool:
        """Whether the positions along a label stay apart, and in their places, in every output."""
        is_everywhere = all(label in labels for labels in self.results.values() if labels)
        return is_everywhere and any(self.results.values()) and label not in self.mixed and label not in self.moved


AxisRule: TypeAlias = Callable[[Site], AxisMap | None]
R = TypeVar("R", bound=AxisRule)

_RULES: dict[tuple[str, str], AxisRule] = {}


def axes(names: str, microsoft: str = "") -> Callable[[R], R]:
    """Registers a function as the axis rule of these standard operators, and of these of ONNX Runtime."""

    def register(rule: R) -> R:
        _RULES.update({("", name): rule for name in names.split()})
        _RULES.update({("com.microsoft", name): rule for name in microsoft.split()})
        return rule

    return register


def axis_map(node: Site) -> AxisMap | None:
    """None if its operator has no axis rule, or a rank or a setting is not known."""
    rule = _RULES.get((node.node.domain, node.op_type))
    if rule is None or not node.operator.known:
        return None
    try:
        found = rule(node)
        if found is None:
            return None
        operands = _of_present(found.operands, node.operands)
        results = _of_present(found.results, node.results)
    except Pending:
        return None
    if operands is None or results is None:
        return None
    return replace(found, operands=operands, results=results)


def _of_present(labels: Mapping[int, Labels], tensors: tuple[Tensor, ...]) -> dict[int, Labels] | None:
    """Rules label optional tensors without a look at the node. None if a rank is not the expected one."""
    present = {at: own for at, own in labels.items() if at < len(tensors) and tensors[at].name}
    return present if all(len(own) == tensors[at].rank for at, own in present.items()) else None


def plain(tensor: Tensor) -> Labels:
    """Each axis is labelled by its number."""
    return tuple(range(tensor.rank))


def trailing(tensor: Tensor, labels: Labels) -> Labels:
    """The last of the labels, as broadcasting aligns a tensor."""
    return labels[max(len(labels) - tensor.rank, 0) :]


def own_labels(node: Site, position: int) -> Labels:
    """Labels that no other tensor has."""
    return tuple((position, axis) for axis in range(node.input(position).rank))


def numbers(node: Site, position: int, attribute: str) -> list[int] | None:
    """A list that is an input or an attribute. None if it is not given; Pending if it is not known."""
    tensor = node.optional(position)
    found = node.attr(attribute, None) if tensor is None else tensor.elements
    if tensor is not None and (found is None or any(type(item) is not int for item in found)):
        raise Pending
    return None if found is None else list(found)
