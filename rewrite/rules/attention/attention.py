"""Attention blocks become the standard's Attention or ONNX Runtime's MultiHeadAttention, if the prover accepts that."""

from __future__ import annotations

from onnx import TensorProto

from rewrite import Any, Builder, Call, Match, Value, rule
from rewrite.kit import Replacement, decline, given_attributes

from . import examples
from .blocks import AttentionBlock, block_of_node, block_of_softmax
from .layouts import AxisRole
from .masks import KernelMask, depends_on_data, differs_by_head, kernel_mask
from .operands import KernelOperands, empty_cache, in_form, operands_of, with_dims

_LAST = -20
"""The other rules first bring the nodes around a block into their plainest form."""

_FEWEST_FOR_TILES = 320
"""From so many keys on, the kernel that works in tiles is faster than the one that stores all scores."""


@rule(Call("Softmax", Any()), priority=_LAST, since=23, shared=True, examples=examples.BLOCKS)
def fuse_attention(m: Match, new: Builder) -> Replacement:
    """A Softmax between two products is Attention, which also scales, masks, splits and shares heads, and caches."""
    block = block_of_softmax(m.root)
    operands = _prepared(m, new, block, may_share_heads=True)
    return _attention(m, new, block, operands, kernel_mask(m, new, block, operands, finite=True))


@rule(Call("Attention", ...), priority=_LAST, since=23, shared=True, must_shrink=True, examples=examples.NODES)
def widen_attention(m: Match, new: Builder) -> Replacement:
    """Attention takes in the nodes before it that scale, split or repeat heads, or append to a cache."""
    block = block_of_node(m.root)
    if block.result.rank == 3:
        decline("it splits its heads already")
    operands = _prepared(m, new, block, may_share_heads=True)
    if operands.pasts and m.root.attr("is_causal"):
        decline("with a cache of its own, `is_causal` would hide other keys")
    kept = {name: m.root.attr(name) for name in given_attributes(m.root) if not name.endswith(("scale", "num_heads"))}
    return _attention(m, new, block, operands, KernelMask(m.root.input(3)), **kept)


_MASKED = Call("Attention", Any(), Any(), Any(), Any("mask"), ..., is_causal=0)


@rule(_MASKED, priority=_LAST, since=23, shared=True, examples=examples.IDLE_MASKS)
def drop_attention_mask(m: Match, new: Builder) -> Replacement:
    """A mask that hides no key and adds nothing is left out."""
    return _without_mask(m, new, is_causal=None)


@rule(_MASKED, priority=_LAST, since=23, shared=True, examples=examples.CAUSAL_MASKS)
def causal_attention(m: Match, new: Builder) -> Replacement:
    """A mask that hides just the keys after each query becomes the attribute `is_causal`."""
    return _without_mask(m, new, is_causal=1)


def _without_mask(m: Match, new: Builder, is_causal: int | None) -> Replacement:
    """The prover tells what the mask's value is, however it is computed."""
    node, mask = m.root, m["mask"]
    if mask.dtype not in (TensorProto.BOOL, node.output.dtype):
        decline(f"its mask '{mask.name}' is neither of truth values nor of the type of its scores")
    if depends_on_data(mask):
        decline(f"its mask '{mask.name}' depends on the values of an input")
    new.require_proof(mask)
    inputs = [None if at == 3 else value for at, value in enumerate(node.inputs)]
    return new.outputs("Attention", len(node.outputs), *inputs, **given_attributes(node) | {"is_causal": is_causal})


@rule(
    Call(("Softmax", "Attention"), ...),
    priority=_LAST - 1,
    target="onnxruntime",
    shared=True,
    examples=examples.FOR_ONNX_RUNTIME,
)
def fuse_multi_head_attention(m: Match, new: Builder) -> Replacement:
    """Long attention without a mask, and a block that Attention cannot take, is ONNX Runtime's MultiHeadAttention."""
    node = m.root
    if node.operator == "Softmax":
        block = block_of_softmax(node)
    else:
        block = block_of_node(node)
        if node.input(3) or node.attr("is_causal") or node.attr("softcap"):
            decline("Attention is faster with a mask")
        if not m.knows(block.keys.length(AxisRole.POSITION) >= _FEWEST_FOR_TILES):
            decline(f"it may have fewer than {_FEWEST_FOR_TILES} keys, with which Attention is faster")
    operands = _prepared(m, new, block, may_share_heads=False)
    if operands.pasts and operands.keys.length(AxisRole.FEATURE) != operands.values.length(AxisRole.FEATURE):
        decline("the kernel takes a cache only for keys and values of one size")
    mask = kernel_mask(m, new, block, operands, finite=False)
    # Keys and values that are split into heads already are taken as they are, but then there can be no cache.
    are_split = not operands.pasts and not all(map(operands.has_heads_inside, (operands.keys, operands.values)))
    ranks = (3, 4, 4) if are_split else (3, 3, 3)
    inputs = [in_form(m, new, operands, source, rank) for source, rank in zip(operands, ranks)]
    y, *presents = new.outputs(
        "com.microsoft::MultiHeadAttention",
        1 + len(operands.pasts),
        *(*inputs, None, None, mask.bias, *operands.pasts),
        num_heads=operands.heads,
        scale=block.scale * operands.scale,
    )
    return {block.result: _result(m, new, block, operands, y, mask), **dict(zip(operands.presents, presents))}


def _prepared(m: Match, new: Builder, block: AttentionBlock, may_share_heads: bool) -> KernelOperands:
    """The operands of the kernel. The patch is told what the kernel needs of them, and that it must be proved."""
    if block.result.dtype != TensorProto.FLOAT:
        decline("the fused kernels are only proved for float32")
    operands = operands_of(m, block, may_share_heads)
    # Up to ONNX Runtime 1.24, heads that share their keys also get the mask of the wrong head.
    if operands.keys.repeats > 1 and any(differs_by_head(step, operands.heads) for step in block.masking):
        operands = operands_of(m, block, may_share_heads=False)
    if cache := empty_cache(m, operands):
        decline(f"the kernel refuses empty keys, and '{cache.name}' may be an empty cache; --assume that it is not")
    for source in operands:
        if not m.knows(source.length(AxisRole.FEATURE) >= 1):
            decline(f"the kernel refuses heads of size 0, which '{source.value.name}' may have; --assume otherwise")
    new.assume_nonempty(*[dim for source in operands for dim in operands.dims(source)])
    new.require_proof(*block.masks)
    return operands


def _attention(
    m: Match, new: Builder, block: AttentionBlock, operands: KernelOperands, mask: KernelMask, **attributes: object
) -> Replacement:
    inputs = [in_form(m, new, operands, source, operands.rank) for source in operands]
    if operands.rank == 3:
        attributes |= {"q_num_heads": operands.heads, "kv_num_heads": operands.shared_heads}
    y, *presents = new.outputs(
        "Attention",
        1 + len(operands.pasts),
        *(*inputs, mask.bias, *operands.pasts),
        scale=block.scale * operands.scale,
        **attributes,
    )
    return {block.result: _result(m, new, block, operands, y, mask), **dict(zip(operands.presents, presents))}


def _result(
    m: Match, new: Builder, block: AttentionBlock, operands: KernelOperands, y: Value, mask: KernelMask
) -> Value:
    """The kernel's result in the layout of the block's. Other rules cancel that with what joins the heads again."""
    has_keys = mask.has_keys
    if y.rank == 3:
        if has_keys is not None and (has_keys.dims or ())[1] == 1:
            y, has_keys = new.Mul(y, new.Squeeze(has_keys, axes=[1])), None
        if block.result.made_by("Attention") and block.result.rank == 3:
            return y
        apart = new.Reshape(y, [0, 0, operands.heads, block.dims[-1] if isinstance(block.dims[-1], int) else -1])
        if has_keys is not None:
            apart, has_keys = new.Mul(apart, new.Transpose(has_keys, perm=[0, 2, 1, 3])), None
        y = new.Transpose(apart, perm=[0, 2, 1, 3])
    y = with_dims(m, new, operands, y if has_keys is None else new.Mul(y, has_keys), block.dims)
    return y if list(block.perm) == sorted(block.perm) else new.Transpose(y, perm=list(block.perm))
