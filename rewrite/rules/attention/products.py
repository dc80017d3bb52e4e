"""The two products of an attention block, whether they are written as MatMul or as Einsum."""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

from infer.dims import Dim, product
from rewrite import Node, Value
from rewrite.kit import decline

from .layouts import AxisPart, AxisRole, joined
from .sources import OperandSource, unrepeated

PRODUCTS = ("MatMul", "Einsum")


class Labelled(NamedTuple):
    """A tensor, with a letter for each of its axes."""

    value: Value
    labels: str

    @property
    def sizes(self) -> dict[str, Dim]:
        return dict(zip(self.labels, self.value.dims or ()))


def labelled(node: Node) -> list[Labelled]:
    """The two operands and the result."""
    values = [*node.operands, node.output]
    ranks = [value.rank or 0 for value in values]
    if len(values) != 3 or min(ranks) < 2:
        decline(f"{node} is no product of two matrices of known rank")
    terms = ["...ik", "...kj", "...ij"]
    if node.operator == "Einsum":
        terms = node.attr("equation").replace(" ", "").replace("->", ",").split(",")
    spare = "".join(letter for letter in ascii_uppercase if letter not in "".join(terms))
    terms = [term.replace("...", spare[: rank - len(term) + 3][::-1]) for term, rank in zip(terms, ranks)]
    if [len(set(term)) for term in terms] != ranks:
        decline(f"the equation of {node} is not that of a plain product")
    return [Labelled(value, term) for value, term in zip(values, terms)]


def operand(tensor: Labelled, groups: dict[str, Dim], position: str, feature: str) -> OperandSource:
    """`groups` has the axes of the batch and the heads in order. The tensor may be broadcast along the last of them."""
    sizes = tensor.sizes
    if not {position, feature} <= sizes.keys() <= {position, feature, *groups}:
        decline(f"the axes of '{tensor.value.name}' are not a batch, heads, positions and features")
    if 0 in sizes.values():
        decline(f"the kernel refuses empty tensors, and '{tensor.value.name}' is one")
    if any(sizes.get(label, 1) not in (1, size) for label, size in groups.items()):
        decline(f"the batch or the heads of '{tensor.value.name}' may be broadcast; --assume that they are not")
    whole: Sequence[Dim] = list(groups.values())
    parts = {label: AxisPart(AxisRole.GROUP, product(whole[at + 1 :]), whole[at]) for at, label in enumerate(groups)}
    parts[position] = AxisPart(AxisRole.POSITION, 1, sizes[position])
    parts[feature] = AxisPart(AxisRole.FEATURE, 1, sizes[feature])
    order = [*[label for label in groups if label not in sizes], *tensor.labels]
    broadcast = OperandSource(tensor.value, joined(parts[label] for label in order))
    source = unrepeated(broadcast, [parts[label].size for label in order], tensor.value.dims or ())
    if source is None:
        decline(f"'{tensor.value.name}' is shared by samples, or by heads that are not neighbours")
    return source
