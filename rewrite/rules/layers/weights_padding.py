"""A Pad with zeros becomes the padding of the operator after it. Never of MaxPool, which does not pad with zeros."""

from __future__ import annotations

from rewrite import Any, Builder, Call, Match, Node, rule
from rewrite.kit import Replacement

from .examples import example
from .operands import fixed_dims

_PADDED = Call("Pad", Any("x"), ..., name="pad", mode="constant")


def _is_explicit(auto_pad: str) -> bool:
    return auto_pad in ("NOTSET", "VALID")


def _fills_with_zeros(pad: Node) -> bool:
    given = pad.input("constant_value")
    fill = pad.attr("value", 0) if given is None else given.uniform
    return bool(fill == 0)


def _added_zeros(m: Match) -> list[int] | None:
    """What the Pad adds, laid out as a convolution's `pads`. None unless it only adds zeros to spatial axes."""
    pad, rank = m.node("pad"), m["x"].rank or 0
    amounts, axes = pad.ints("pads"), pad.ints("axes", range(rank))
    if not _fills_with_zeros(pad) or rank < 3 or amounts is None or axes is None:
        return None
    axes = [axis % rank for axis in axes]
    if len(set(axes)) < len(axes) or len(amounts) != 2 * len(axes) or min(amounts, default=0) < 0:
        return None
    before, after = [0] * rank, [0] * rank
    for axis, at_start, at_end in zip(axes, amounts, amounts[len(axes) :]):
        before[axis], after[axis] = at_start, at_end
    if any(before[:2]) or any(after[:2]):
        return None
    return before[2:] + after[2:]


def _own_pads(node: Node, count: int) -> list[int]:
    return node.attr("pads", [0] * count) if node.auto_pad == "NOTSET" else [0] * count


def _is_filled(m: Match, added: list[int]) -> bool:
    """Whether no padded axis is empty beforehand, for the operators that refuse an empty input."""
    spatial = (m["x"].dims or ())[2:]
    at_both_ends = (*spatial, *spatial)
    return m.knows(*[size >= 1 for size, amount in zip(at_both_ends, added) if amount])


def _repadded(m: Match, new: Builder, pads: list[int], **changes: int) -> Replacement:
    return new.like(m.root, m["x"], *m.root.inputs[1:], pads=pads, auto_pad=None, **changes)


@rule(
    Call(("Conv", "ConvInteger"), _PADDED, ..., auto_pad=_is_explicit),
    tentative=True,
    examples=[
        example("float[N,2,L] x, float[3,2,3] w", "t = Pad(x, p) y = Conv(t, w)", p=[0, 0, 1, 0, 0, 2]),
        example(
            "float[N,2,H,W] x, float[2,1,2,2] w",
            "t = Pad(x, p, zero, axes) y = Conv<group=2, pads=[1,0,0,1], strides=[2,1]>(t, w)",
            p=[1, 0, 2, 1],
            zero=0,
            axes=[-1, 2],
        ),
        example(
            "float[N,2,L] x, float[3,2,2] w",
            't = Pad<pads=[0,0,2,0,0,0]>(x) y = Conv<auto_pad="VALID", dilations=[2]>(t, w)',
            opset=10,
        ),
    ],
)
def fold_pad_into_conv(m: Match, new: Builder) -> Replacement:
    """Zeros around the spatial axes are a convolution's own padding."""
    added, zero_point = _added_zeros(m), m.root.input("x_zero_point")
    # ConvInteger pads with its zero point.
    if added is None or (zero_point is not None and zero_point.uniform != 0):
        return None
    own = _own_pads(m.root, len(added))
    return _repadded(m, new, [a + b for a, b in zip(added, own)])


@rule(
    Call("ConvTranspose", _PADDED, ..., auto_pad="NOTSET"),
    tentative=True,
    examples=[
        example(
            "float[N,2,4] x, float[2,3,3] w",
            "t = Pad(x, p) y = ConvTranspose<pads=[2,3], strides=[2]>(t, w)",
            p=[0, 0, 1, 0, 0, 1],
        ),
        example(
            "float[N,1,3,2] x, float[1,2,2,2] w",
            "t = Pad(x, p) y = ConvTranspose<pads=[1,0,0,1]>(t, w)",
            p=[0, 0, 1, 0, 0, 0, 0, 1],
        ),
    ],
)
def fold_pad_into_conv_transpose(m: Match, new: Builder) -> Replacement:
    """Each zero around the input of ConvTranspose adds one stride to its output, so it may crop that much less."""
    node, added = m.root, _added_zeros(m)
    if added is None or node.has_attr("output_shape") or not _is_filled(m, added) or not fixed_dims(node.operands[1]):
        return None
    strides = node.attr("strides", [1] * (len(added) // 2))
    own = _own_pads(node, len(added))
    pads = [cropped - amount * stride for cropped, amount, stride in zip(own, added, [*strides, *strides])]
    return _repadded(m, new, pads) if min(pads) >= 0 else None


@rule(
    Call("AveragePool", _PADDED, auto_pad=_is_explicit),
    tentative=True,
    examples=[
        example("float[N,C,5] x", "t = Pad(x, p) y = AveragePool<kernel_shape=[3]>(t)", p=[0, 0, 1, 0, 0, 2]),
        example(
            "float[N,C,4,W] x",
            "t = Pad(x, p) y = AveragePool<kernel_shape=[3,2], pads=[1,1,0,0], strides=[2,1], count_include_pad=1>(t)",
            p=[0, 0, 1, 0, 0, 0, 2, 0],
        ),
    ],
)
def fold_pad_into_average_pool(m: Match, new: Builder) -> Replacement:
    """Zeros around the spatial axes are padding that AveragePool counts."""
    node, added = m.root, _added_zeros(m)
    if added is None or node.attr("ceil_mode") or max(node.attr("dilations", [1])) > 1 or not _is_filled(m, added):
        return None
    own = _own_pads(node, len(added))
    if any(own) and not node.count_include_pad:
        return None
    pads = [a + b for a, b in zip(added, own)]
    # The runtime refuses padding that is as wide as the kernel.
    if any(pad >= size for pad, size in zip(pads, [*node.kernel_shape, *node.kernel_shape])):
        return None
    return _repadded(m, new, pads, count_include_pad=1)
