"""Losses, gradients and optimizer steps."""

from __future__ import annotations

from infer.kit import Site, at_least_rank, op, source_rank

TRAINING = "ai.onnx.preview.training"


@op(
    "NegativeLogLikelihoodLoss",
    "SoftmaxCrossEntropyLoss",
    differs="A dim of the labels may be smaller than that of the scores.",
)
def loss(node: Site) -> None:
    """The labels have the scores' axes but for the classes; the loss has the labels' shape, or is a scalar."""
    scores, labels = node.input(0), node.input(1)
    reduced = node.attr("reduction", "mean") != "none"
    if reduced:
        node.output.has_rank(0)
    elif labels.known_rank is not None or node.output.known_rank is not None:
        node.same_shape(labels, node.output)
    if weights := node.optional(2):
        weights.has_rank(1)
    source_rank(node, scores, labels, -1)
    batch, _, *rest = at_least_rank(node, scores, 2)
    node.require(*[dim <= most for dim, most in zip(labels.has_rank(scores.rank - 1), (batch, *rest))])
    node.out(1).has_shape(scores.dims)
    if not reduced:
        node.output.has_shape(labels.dims)


@op("Adagrad", "Adam", "Momentum", domain=TRAINING)
def optimizer_step(node: Site) -> None:
    """Each weight broadcasts with its gradient and its accumulators, and gives new ones."""
    states = 2 if node.op_type == "Adam" else 1
    tensors = node.inputs[2:]
    count = len(tensors) // (states + 2)
    if len(tensors) != count * (states + 2) or len(node.outputs) != count * (states + 1):
        node.malformed(f"each weight needs {states + 2} inputs and {states + 1} outputs")
    for index in range(count):
        weight, gradient, *old = group = tensors[index::count]
        new_weight, *new = node.outputs[index::count]
        node.same_type(weight, new_weight)
        new_weight.has_shape(node.broadcast(*[tensor.dims for tensor in group]))
        for before, after in zip(old, new):
            node.same_type(before, after)
            after.has_shape(node.broadcast(weight.dims, gradient.dims, before.dims))


@op("Gradient", domain=TRAINING)
def gradient(node: Site) -> None:
    """Each gradient has the type and the shape of the input that it is taken by."""
    for x, output in zip(node.inputs, node.outputs):
        node.same_type(x, output)
        if x.known_rank is not None or output.known_rank is not None:
            node.same_shape(x, output)
