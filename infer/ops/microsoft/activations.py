"""Activations, and other operators that work element by element."""

from __future__ import annotations

from infer.facts import type_number
from infer.kit import INT32, Site, relate
from infer.ops.microsoft import contrib


@contrib("Gelu", "QuickGelu", "SampleOp", "ScaledSiLU", "BiasSoftmax", "BiasAdd")
def activation(node: Site) -> None:
    """Keeps the type and the shape."""
    relate(node, "T[...] -> T[...]")


@contrib("BiasGelu", "FastGelu")
def biased_gelu(node: Site) -> None:
    """Keeps the shape; the bias has one entry for each along the last axis."""
    relate(node, "T[..., hidden] T[hidden] -> T[..., hidden]")


@contrib("BiasSplitGelu")
def bias_split_gelu(node: Site) -> None:
    """Halves the last dim."""
    relate(node, "T[batch, seq, width] T[width] -> T[batch, seq, width // 2]")


@contrib("SwiGLU")
def swiglu(node: Site) -> None:
    """Keeps the shape, or halves the last dim if one input holds both projections."""
    relate(node, "T[...] T[...] -> T[...]" if node.optional(1) else "T[..., width] -> T[..., width // 2]")


@contrib("BiasDropout", "BitmaskBiasDropout", "BitmaskDropout")
def dropout(node: Site) -> None:
    """Keeps the shape; so does the mask, unless it is packed into bits."""
    relate(node, "T[...] -> T[...] bool[...]" if node.op_type == "BiasDropout" else "T[...] -> T[...] uint32")


@contrib("GatedAdd")
def gated_add(node: Site) -> None:
    """Keeps the shape; each row has one gate, which a weight may project from a wider one."""
    gate = "gate" if node.optional(3) else "1"
    relate(node, f"T[..., width] T[..., width] T[..., {gate}] T[gate, 1] -> T[..., width]")


@contrib("ComplexMul", "ComplexMulConj")
def complex_product(node: Site) -> None:
    """The inputs broadcast."""
    relate(node, "T T -> T")
    node.output.has_shape(node.broadcast(node.input(0).dims, node.input(1).dims))


@contrib("MurmurHash3")
def murmur_hash(node: Site) -> None:
    """Keeps the shape; the hashes are unsigned unless `positive` is 0."""
    node.output.has_type(type_number("uint32") if node.attr("positive", 1) else INT32)
    node.same_shape(node.input(0), node.output)


@contrib("IsAllFinite")
def is_all_finite(node: Site) -> None:
    """The output is one truth value."""
    relate(node, "-> bool[]")
