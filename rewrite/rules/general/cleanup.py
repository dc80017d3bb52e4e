"""Work that is not needed, or is done twice."""

from __future__ import annotations

from rewrite import Any, Builder, Call, Match, Node, Prim, Session, model_pass, rule
from rewrite.kit import QUANTIZING, Replacement, computation, is_output, needs_identity, notes


@model_pass
def dead_code(session: Session) -> bool:
    """Removes the nodes that no output depends on."""
    return session.remove_unused() > 0


@rule(
    Call("Identity", Any("x")),
    priority=98,
    since=1,
    examples="(float[N] x) => (float[N] y) { i = Identity(x) y = Relu(i) }",
)
def remove_identity(m: Match, new: Builder) -> Replacement:
    """Identity is its input. One stays where it gives an output its name."""
    return None if needs_identity(m.output, m["x"]) else m["x"]


@rule(
    Prim(),
    priority=97,
    since=1,
    examples="(float[N] a, float[N] b) => (float[N] y) { p = Add(a, b) q = Add(b, a) y = Mul(p, q) }",
)
def merge_duplicates(m: Match, new: Builder) -> Replacement:
    """One operator on the same inputs is computed once."""
    node = m.root
    if node.op_type in QUANTIZING or (node.op_type == "Identity" and is_output(node.output)):
        return None
    key = computation(node)
    if key is None:
        return None
    seen: dict[object, Node] = notes(m, merge_duplicates)
    earlier = seen.get(key, node)
    # A patch may have removed the earlier node since, or given it other inputs.
    if earlier is not node and computation(earlier) == key:
        return earlier.outputs
    seen[key] = node
    return None


@rule(
    Call("Dropout", Any("x"), ...),
    priority=10,
    examples=[
        "(float[N] x) => (float[N] y) <float r = {0.5}, bool t = {0}> { d = Dropout(x, r, t) y = Relu(d) }",
        "opset10 (float[N] x) => (float[N] y) { d, mask = Dropout<ratio=0.5>(x) y = Relu(d) }",
    ],
)
def remove_dropout(m: Match, new: Builder) -> Replacement:
    """Outside training, Dropout does nothing."""
    training = m.root.input("training_mode")
    is_off = training is None or training.uniform is False
    return m["x"] if is_off and m["x"].dims is not None else None
