"""Finding what an attention block computes, from its Softmax or from an Attention node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple

from infer.dims import Dim
from rewrite import Node, Value
from rewrite.kit import VIEWS, decline, is_output

from .layouts import heads_inside, heads_outside, places
from .products import PRODUCTS, labelled, operand
from .sources import OperandSource, scaled_operand

_MASKING = ("Add", "Sub", "Where")


class MaskStep(NamedTuple):
    """A bias that is added to the scores, or a condition under which they are replaced by a fill."""

    value: Value
    dims: Sequence[Dim]
    """Those of the scores at this step."""
    scale: float
    """What the scores are multiplied by afterwards."""
    fill: Value | None = None
    keeps: bool = True
    """Whether the scores stay where the condition is true."""


@dataclass
class AttentionBlock:
    """`softmax(scale * queries @ keys.T, masked) @ values`."""

    queries: OperandSource
    keys: OperandSource
    values: OperandSource
    scale: float
    result: Value
    dims: Sequence[Dim]
    """Those of the result, with its axes in the order: batch and heads, queries, features."""
    perm: Sequence[int] = ()
    """The permutation that takes those to the result's own."""
    shapes: Sequence[Sequence[Dim]] = ()
    """The dims of the scores at each step. One of them may have an axis for the heads."""
    masking: list[MaskStep] = field(default_factory=list)
    """In the order of evaluation."""
    is_guarded: bool = False
    """Whether a weight that is NaN becomes 0, as for a query whose keys are all hidden by `-inf`."""
    heads: int | None = None
    """Their number, if a mask that is to be kept as it is depends on it."""

    @property
    def masks(self) -> list[Value]:
        return [value for step in self.masking for value in (step.value, step.fill) if value is not None]


def block_of_softmax(softmax: Node) -> AttentionBlock:
    dims = softmax.output.dims
    if dims is None:
        decline("the rank of its scores is not known")
    if len(dims) < 2 or softmax.axis % len(dims) != len(dims) - 1:
        decline("it does not run along the last axis of a matrix")
    first, scale, masking, shapes = _back_to_product(softmax)
    second, weights, permutation, is_guarded = _on_to_product(softmax)
    left, right, scores = labelled(first)
    *groups, query, key = list(scores.labels)
    left, right = (left, right) if query in left.labels else (right, left)
    feature = next((label for label in left.labels if label not in scores.labels), "")
    sizes = {label: scores.sizes[label] for label in groups}
    queries, keys = operand(left, sizes, query, feature), operand(right, sizes, key, feature)

    left, right, result = labelled(second)
    left, right = (left, right) if left.value is weights else (right, left)
    *groups, query, key = [left.labels[at] for at in places(range(len(permutation)), permutation)]
    feature = next((label for label in right.labels if label not in left.labels), "")
    labels = [*groups, query, feature]
    if set(labels) != set(result.labels) or any(result.sizes[label] != left.sizes[label] for label in labels[:-1]):
        decline(f"{second} does not sum over the keys alone")
    values = operand(right, {label: result.sizes[label] for label in groups}, key, feature)
    ordered, perm = [result.sizes[label] for label in labels], places(result.labels, labels)
    return AttentionBlock(queries, keys, values, scale, result.value, ordered, perm, shapes, masking, is_guarded)


def block_of_node(attention: Node) -> AttentionBlock:
    """Of the standard's operator. Its mask and its attributes other than the scale are for the caller to keep."""
    if any(attention.inputs[4:]) or any(value.is_used for value in attention.outputs[1:]):
        decline("it has a cache already, or further inputs or outputs")
    operands, shapes = [], []
    for value, attribute in zip(attention.operands, ("q_num_heads", "kv_num_heads", "kv_num_heads")):
        dims, heads = value.dims or (), attention.attr(attribute, 0)
        if len(dims) == 3 and heads > 0:
            shapes.append((dims[0], heads, dims[1], dims[2] // heads))
            operands.append(OperandSource(value, heads_inside(*shapes[-1])))
        elif len(dims) == 4:
            shapes.append((dims[0], dims[1], dims[2], dims[3]))
            operands.append(OperandSource(value, heads_outside(*shapes[-1])))
        else:
            decline(f"the rank of '{value.name}' is not known")
    (batch, heads, length, size), (_, shared, total, _), (*_, width) = shapes
    if not (isinstance(heads, int) and isinstance(shared, int) and isinstance(size, int) and min(shared, size) > 0):
        decline("the number or the size of its heads is not fixed")
    queries, keys, values = operands[0], *[source._replace(repeats=heads // shared) for source in operands[1:]]
    scale, dims = attention.attr("scale", 0.0) or 1 / sqrt(size), (batch, heads, length, width)
    block = AttentionBlock(queries, keys, values, scale, attention.output, dims, shapes=[dims])
    if mask := attention.input(3):
        block.masking, block.heads = [MaskStep(mask, (batch, heads, length, total), 1.0)], heads
    return block


def _back_to_product(softmax: Node) -> tuple[Node, float, list[MaskStep], list[Sequence[Dim]]]:
    """The product that makes the scores, their scale, what masks them, and the dims that they go through."""
    value, scale, masking, shapes = softmax.operands[0], 1.0, list[MaskStep](), list[Sequence[Dim]]()
    while True:
        node, dims = value.node, value.dims or ()
        if node is None or node.graph is not softmax.graph:
            decline(f"its scores '{value.name}' are not made by a product")
        _check_is_private(value, 1)
        shapes.append(dims)
        if node.operator in PRODUCTS:
            return node, scale, masking, shapes
        if scaled := scaled_operand(node):
            value, scale = scaled[0], scale * scaled[1]
        elif _keeps_matrices(node):
            value = node.operands[0]
        elif node.operator in _MASKING and (scores := _scores_among(node)):
            masking.insert(0, _mask_step(node, scores, scale))
            value = scores
        else:
            decline(_why_no_product(node))


def _why_no_product(node: Node) -> str:
    obstacle = _obstacle(node)
    copied = [value for value in obstacle.operands if not _is_not_copied(value, obstacle.output)]
    if obstacle.operator in _MASKING and any(_steps_to_product(value) is not None for value in copied):
        return f"{obstacle} may broadcast the scores to the sizes of a mask; --assume that those are the scores' own"
    return f"{obstacle} stands between it and a product of queries and keys"


def _obstacle(node: Node) -> Node:
    """A mask is not what is in the way, if only one of its operands can be the scores."""
    while node.operator in _MASKING or scaled_operand(node) or _keeps_matrices(node):
        choices = [value.node for value in node.operands if _is_not_copied(value, node.output) and value.only_user]
        if len(choices) != 1 or choices[0] is None:
            break
        node = choices[0]
    return node


def _mask_step(node: Node, scores: Value, scale: float) -> MaskStep:
    first, *rest = [value for value in node.operands if value is not scores]
    dims = node.output.dims or ()
    if node.operator == "Where":
        return MaskStep(first, dims, scale, rest[0], keeps=node.input(1) is scores)
    return MaskStep(first, dims, -scale if node.operator == "Sub" else scale)


def _scores_among(node: Node) -> Value | None:
    """The operand that is the fewest steps from a product."""
    found = {value: steps for value in _possible_scores(node) if (steps := _steps_to_product(value)) is not None}
    return min(found, key=lambda value: found[value], default=None)


def _possible_scores(node: Node) -> list[Value]:
    """The operands of a masking node that are as large as its result, and that it does not negate or test."""
    choices = {"Add": node.operands, "Sub": node.operands[:1], "Where": node.operands[1:]}[node.operator]
    are_distinct = len(set(node.operands)) == len(node.operands)
    return [value for value in choices if are_distinct and _is_not_copied(value, node.output)]


def _is_not_copied(operand: Value, result: Value) -> bool:
    """Broadcasting may give it leading axes of size 1, as a batch of one does to scores that have only heads."""
    few, many = operand.dims, result.dims
    return few is not None and many is not None and (*[1] * (len(many) - len(few)), *few) == many


def _steps_to_product(value: Value) -> int | None:
    """The fewest scales, views and masks that lie between a product and the value."""
    reached, steps = {value}, 0
    while reached:
        nodes = [each.node for each in reached if each.node is not None]
        if any(node.operator in PRODUCTS for node in nodes):
            return steps
        reached, steps = {earlier for node in nodes for earlier in _earlier_scores(node)}, steps + 1
    return None


def _earlier_scores(node: Node) -> list[Value]:
    if scaled := scaled_operand(node):
        return [scaled[0]]
    if _keeps_matrices(node):
        return [node.operands[0]]
    # The sum of the scores and a bias is read once, which a residual stream is not.
    return _possible_scores(node) if node.operator in _MASKING and node.output.only_user else []


def _keeps_matrices(node: Node) -> bool:
    """Whether it only regroups the batch and the heads."""
    before, after = node.operands[0].dims if node.operands else None, node.output.dims
    return node.operator in VIEWS and before is not None and after is not None and before[-2:] == after[-2:]


def _on_to_product(softmax: Node) -> tuple[Node, Value, list[int], bool]:
    """The product that takes the weights, its operand, the permutation of that, and whether NaN is replaced by 0."""
    value, is_guarded = softmax.output, False
    while True:
        if guarded := _guarded(value):
            _check_is_private(value, 2)
            value, is_guarded = guarded, True
            continue
        if not value.users:
            decline("its result goes to no product with values")
        _check_is_private(value, 1)
        user, permutation = value.only_user, list(range(value.rank or 0))
        if user is not None and _keeps_matrices(user):
            value = user.output
            continue
        if user is not None and user.operator == "Transpose":
            value, permutation, user = user.output, user.perm, user.output.only_user
        if user is None or user.operator not in PRODUCTS or user.graph is not softmax.graph:
            decline(f"its weights go to {user or 'several nodes'}, and not to a product with values")
        return user, value, permutation, is_guarded


def _guarded(weights: Value) -> Value | None:
    """`Where(IsNaN(weights), 0, weights)`."""
    for user in weights.users:
        if user.operator == "Where":
            test, zero, kept = user.operands
            if kept is weights and zero.uniform == 0 and (is_nan := test.made_by("IsNaN")) and is_nan.input(0) is kept:
                return user.output
    return None


def _check_is_private(value: Value, readers: int) -> None:
    if is_output(value) or len(value.users) > readers:
        decline(f"'{value.name}' is needed outside the block too, so its work would be done twice")
