"""Layers that carry a state of fixed size from step to step."""

from __future__ import annotations

from infer.dims import Dim
from infer.kit import Site, at_least_rank, positive_int, relate
from infer.ops.microsoft import contrib


@contrib("DynamicQuantizeLSTM", "AttnLSTM")
def lstm(node: Site) -> None:
    """As LSTM; quantized weights are transposed."""
    state, gates = "T[directions, batch, hidden_size]", "4 * hidden_size"
    quantized = f"[directions, depth, {gates}] [directions, hidden_size, {gates}]"
    relate(
        node,
        f"T[steps, batch, depth] {'T T' if node.op_type == 'AttnLSTM' else quantized} T[directions, 2 * {gates}]"
        f" int32[batch] {state} {state} -> T[steps, directions, batch, hidden_size] {state} {state}",
        directions=2 if node.attr("direction", "forward") == "bidirectional" else 1,
    )


def _window(node: Site) -> list[Dim]:
    """The leading axis of a state that holds the last few steps."""
    return [steps] if (steps := node.attr("state_window", 0)) else []


@contrib("CausalConvWithState")
def causal_conv(node: Site) -> None:
    """Keeps the shape; the state holds the positions that the kernel reaches back to."""
    relate(node, "T T T T -> T T T")
    x, channels_last = node.input(0), node.attr("channels_last", 0)
    if selected := node.attr("input_channels", 0):
        relate(node, "[batch, seq, ?] -> [batch, seq, input_channels]")
    else:
        node.same_shape(x, node.output)
    batch, *rest = at_least_rank(node, node.output, 3)
    channels = rest[1:] if channels_last else rest[:-1]
    length = node.attr("state_length", 0) or (node.input(1).dim(-1) - 1) * positive_int(node, "dilation", 1)
    layout = node.attr("state_channels_last", -1)
    state_channels_last = channels_last if layout < 0 else layout
    state = [length, *channels] if state_channels_last else [*channels, length]
    for tensor in (node.optional(3), node.out(1)):
        if tensor:
            tensor.has_shape([*_window(node), batch, *state])
    if capacity := node.attr("state_update_capacity", 0):
        node.out(2).has_shape([batch, capacity, selected or rest[-1]])


@contrib("VarlenCausalConvWithState")
def packed_causal_conv(node: Site) -> None:
    """Keeps the shape; each sequence has a state of the positions that the kernel reaches back to."""
    state = "T[batch, channels, (kernel - 1) * dilation]"
    relate(
        node,
        f"T[tokens, channels] T[channels, 1, kernel] int32[bounds] T[channels] {state}"
        f" -> T[tokens, channels] {state} T[batch, capacity, channels]",
        "batch = bounds - 1",
        dilation=positive_int(node, "dilation", 1),
        capacity=node.attr("state_update_capacity", 0),
    )


@contrib("LinearAttention")
def linear_attention(node: Site) -> None:
    """The output has a value for each token and head; the state has a matrix for each head of values."""
    heads, kv_heads = positive_int(node, "q_num_heads"), positive_int(node, "kv_num_heads")
    state = f"S[{'state_window, ' if _window(node) else ''}batch, kv_num_heads, head, v_head]"
    relate(
        node,
        f"T[batch, seq, width] T[batch, seq, ?] T[batch, seq, v_width] {state} T T"
        f" -> T[batch, seq, {max(heads, kv_heads)} * v_head] {state}",
        "head = width // q_num_heads",
        "v_head = v_width // kv_num_heads",
    )
    if not node.optional(3):
        node.same_type(node.input(0), node.out(1))


@contrib("LinearAttentionGate")
def linear_attention_gate(node: Site) -> None:
    """Both outputs have the input's shape."""
    relate(node, "T[...] float32 float32 T -> T[...] T[...]")


@contrib("GatedDeltaNet")
def gated_delta_net(node: Site) -> None:
    """The output has a value for each token and head; each sequence's state has a matrix for each head."""
    state = "float32[batch, v_heads, v_head, head]"
    inputs = "T[..., heads, head] T[..., heads, head] T[..., v_heads, v_head]" if node.optional(1) else "T[..., ?] _ _"
    sizes = relate(
        node, f"{inputs} int32[bounds] _ _ {state} -> T[..., v_heads, v_head] {state} float32", "batch = bounds - 1"
    )
    decay, width = node.optional(4), ""
    if not node.attr("state_update_capacity", 0):
        width = "0"
    elif decay and node.optional(1):
        decays = "v_heads * head" if decay.rank == node.input(0).rank else "v_heads"
        width = f"state_update_capacity * ({decays} + heads * head + v_heads * v_head)"
    sizes.relate(f"-> _ _ [batch, {width or '?'}]")


@contrib("ConvStateReplay", "GatedDeltaNetStateReplay")
def state_replay(node: Site) -> None:
    """The output is the destination buffer."""
    relate(node, "T T T[...] int64 -> T[...]")


@contrib("Mamba2Verify")
def mamba_verify(node: Site) -> None:
    """One row for each token; the snapshots keep their shapes."""
    conv, state = "T[slots, channels, 3]", "float32[state_slots, heads, d_state, head_dim]"
    rows = "[tokens, heads * head_dim]"
    relate(node, f"T[tokens, ?] {conv} {state} -> T{rows} {conv} {state} T[tokens, channels] float32{rows}")
