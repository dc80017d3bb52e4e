"""Mixtures of experts, and of residual streams."""

from __future__ import annotations

from infer.dims import product
from infer.kit import Site, positive_int, relate
from infer.ops.microsoft import contrib


@contrib("MoE", "QMoE", "MoEPacked")
def mixture_of_experts(node: Site) -> None:
    """Keeps the shape; the router has one row for each token."""
    relate(node, "T[..., hidden] -> T[..., hidden]")
    if node.op_type != "MoEPacked":
        rows = "batch * seq" if node.input(0).rank == 3 else "seq"
        relate(node, f"T[batch, seq, ?]|[seq, ?] T[{rows}, experts] [experts, ?, ?]")


@contrib("MoEGroupRouter")
def group_router(node: Site) -> None:
    """One score for each token and expert."""
    relate(node, "T float32 T -> T float32 float32")
    for output in node.outputs:
        output.has_shape([product(node.input(0).dims[:-1]), node.input(1).size])


@contrib("RouterGateUpProj")
def router_projection(node: Site) -> None:
    """The weights' columns are the router's and, twice, the shared expert's."""
    relate(node, "T[..., depth] T[depth, width] -> T[..., router_size] T[..., (width - router_size) // 2]")


@contrib("HyperConnectionPreMix")
def pre_mix(node: Site) -> None:
    """The streams become one; they have an axis of their own unless `num_branches` is given."""
    if node.attr("num_branches", 0):
        relate(node, "T[..., width] -> T[..., width // num_branches]", "width % num_branches == 0")
    else:
        relate(node, "T[..., ?, hidden] -> T[..., hidden]")


@contrib("HyperConnectionPostMix")
def post_mix(node: Site) -> None:
    """Keeps the streams' shape."""
    relate(node, "T[...] T -> T[...]")


@contrib("HyperConnectionLowRankMix")
def low_rank_mix(node: Site) -> None:
    """The streams become one, and each gets a gate."""
    positive_int(node, "num_branches")
    relate(node, "T[..., width] -> T[..., width // num_branches] T[..., num_branches] T[..., width]")
