"""Rotary position embeddings that were exported as their formula."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import TensorProto

from infer.dims import Dim
from rewrite import Builder, Call, Match, Value, rule
from rewrite.kit import Replacement, SizeBuilder, decline, reshaped

from .rotations import Rotation, Table, rotation_of

_SWAP = [0, 2, 1, 3]
"""Between heads ahead of the sequence and heads after it."""


def _is_heads(value: Value) -> bool:
    return value.rank == 4 and value.dtype in (TensorProto.FLOAT, TensorProto.FLOAT16)


@rule(
    Call(("Add", "Sub", "Concat", "Reshape"), where=_is_heads),
    # Other rules first bring its slices and tables into a plain form, and attention is fused after it.
    priority=-15,
    since=23,
    examples=[
        """opset23 (float[B,S,2,4] p, float[S,2] angles) => (float[] y) {
            x = Transpose<perm=[0,2,1,3]>(p) twice = Concat<axis=-1>(angles, angles) c = Cos(twice) s = Sin(twice)
            a, b = Split<axis=3, num_outputs=2>(x) n = Neg(b) r = Concat<axis=3>(n, a)
            u = Mul(x, c) v = Mul(r, s) y = Add(u, v) }""",
        """opset23 (float[B,3,S,6] x, float[B,1,S,2] c, float[B,1,S,2] s) => (float[] y) {
            a, b, rest = Split<axis=3, num_outputs=3>(x) ac = Mul(a, c) bs = Mul(b, s) bc = Mul(b, c) as = Mul(a, s)
            u = Sub(ac, bs) v = Add(bc, as) y = Concat<axis=3>(u, v, rest) }""",
    ],
)
def fuse_rotary(m: Match, new: Builder) -> Replacement:
    """Turning pairs of entries of each head, by tables that all heads share, is RotaryEmbedding."""
    rotation, dims = rotation_of(m.output), m.output.dims or ()
    if rotation is None or _is_part_of_rotation(m.output, rotation):
        return None
    axis = _axis_of_heads(rotation, dims)
    batch, heads, length, size = dims[0], dims[axis], dims[3 - axis], dims[3]
    if not isinstance(heads, int):
        decline("the number of its heads is not fixed")
    new.assume_nonempty(batch, heads, length)
    new.require_proof(*rotation.factors)
    cos, sin = (_by_token(m, new, table, axis, [batch, length]) for table in (rotation.cos, rotation.sin))
    turned = 2 * len(rotation.cos.places)
    # Some releases of the runtime want the number of heads for a partial rotation, at any rank.
    options = {
        "interleaved": int(rotation.interleaved) or None,
        "num_heads": heads,
        "rotary_embedding_dim": turned % size or None,
    }
    x, swap = rotation.x, rotation.x.made_by("Transpose")
    if axis == 1:
        if not (swap and swap.perm == _SWAP and x.dims == dims and rotation.is_last_use):
            return new.RotaryEmbedding(_viewed(m, new, x, dims), cos, sin, **options)
        # With the heads side by side it comes before the transposition, which a fused attention then takes in.
        x = swap.operands[0]
    joined = _viewed(m, new, x, [batch, length, heads * size])
    y = new.Reshape(new.RotaryEmbedding(joined, cos, sin, **options), [0, 0, heads, size])
    return new.Transpose(y, perm=_SWAP) if axis == 1 else y


def _is_part_of_rotation(y: Value, rotation: Rotation) -> bool:
    """Whether it is joined with the entries that are not turned, so that one node can give the whole."""
    user = y.only_user
    whole = rotation_of(user.output) if user and user.op_type == "Concat" and _is_heads(user.output) else None
    return whole is not None and whole.cos == rotation.cos


def _leading_dims(table: Table) -> list[Dim]:
    """Its dims on the three axes ahead of the last."""
    return [1, 1, 1, *(table.value.dims or ())[:-1]][-3:]


def _axis_of_heads(rotation: Rotation, dims: Sequence[Dim]) -> int:
    """One of the two middle axes, along which the tables do not vary. If both will do, a fixed one above 1."""
    axes = [axis for axis in (1, 2) if _leading_dims(rotation.cos)[axis] == _leading_dims(rotation.sin)[axis] == 1]
    if not axes:
        decline("its heads have tables of their own")
    return max(axes, key=lambda axis: (isinstance(dims[axis], int), dims[axis] != 1))


def _viewed(m: Match, new: Builder, x: Value, dims: Sequence[Dim]) -> Value:
    return reshaped(m, new, x, dims) or decline(f"no constant target gives '{x.name}' the shape that the kernel takes")


def _by_token(m: Match, new: Builder, table: Table, axis: int, tokens: Sequence[Dim]) -> Value:
    """The table with a row for each token. Each layer builds it alike, so all come to share one."""
    rows, places, width = table.value, table.places, (table.value.dims or ())[-1]
    wanted = [tokens[0], 1, tokens[1]] if axis == 1 else [*tokens, 1]
    # This comes first, or a stored table would be stored again in its new shape while other layers read the old one.
    if not m.same_dims(_leading_dims(table), wanted):
        # Asked for all at once, the sizes might be read from a tensor of the formula, which would then have to stay.
        sizes = SizeBuilder(m, new)
        target = [sizes.make([1 if have == want else want]) for have, want in zip(_leading_dims(table), wanted)]
        if None in target:
            decline("the sizes of its tables cannot be read from a tensor when the model runs")
        rows = new.Expand(rows, new.Concat(*target, [1], axis=0))
    rows = _viewed(m, new, rows, [*tokens, width])
    if len(places) != width:
        steps = None if places.step == 1 else [places.step]
        rows = new.Slice(rows, starts=[places.start], ends=[places[-1] + 1], axes=[2], steps=steps)
    return rows if table.sign > 0 else new.Neg(rows)
