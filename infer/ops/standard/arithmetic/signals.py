"""Fourier transforms and their windows."""

from __future__ import annotations

from infer.constraints.store import Assumed
from infer.dims import Dim, eq, implies
from infer.facts.types import FLOAT
from infer.kit.common import at_least_rank, nonempty
from infer.kit.operands import holds_one, replaced, setting
from infer.kit.registry import op
from infer.ops.standard.values.floats import EXACT_UP_TO
from infer.solver.site import Site


def _bins(length: Dim | None, one_sided: bool) -> Dim | None:
    return length // 2 + 1 if one_sided and length is not None else length


@op("DFT")
def fourier_transform(node: Site) -> None:
    """The axis gets the transform's length, or `length // 2 + 1` bins if one-sided; the last dim counts the parts."""
    x, given, chosen = node.input(0), node.optional(1), node.optional(2)
    rank = node.rank_of(x, node.output)
    *signal, parts = at_least_rank(node, x, 2)
    one_sided = bool(node.attr("onesided", 0))
    real = one_sided and node.attr("inverse", 0)
    node.require(parts >= (2 if real else 1), parts <= 2)
    holds_one(node, given, chosen)
    position = setting(chosen) if chosen else node.attr("axis", 1 if node.opset < 20 else -2)
    position = None if position is None else node.known_constant(position)
    dims: list[Dim | None] = [None] * len(signal) if given or one_sided else list(signal)
    if position is not None:
        axis = node.axis(node.axis(position, rank), rank - 1)
        length = setting(given) if given else 2 * (signal[axis] - 1) if real else signal[axis]
        node.require(not given or length is None or length >= 1)
        dims = replaced(tuple(signal), axis, _bins(length, one_sided and not real))
    node.require(implies(nonempty(node.computed_shape(node.output, [*dims, 1 if real else 2])), nonempty(signal)))


@op("STFT", differs="A real signal may also have rank 2. The frames are counted in float32.")
def short_time_transform(node: Site) -> None:
    """There are `(length - frame) // step + 1` frames, each with the bins of a DFT; a frame fits the signal."""
    signal, window, given = node.input(0), node.optional(2), node.optional(3)
    if signal.known_rank is None:
        node.output.has_shape([None, None, None, 2])
    batch, length, *parts = signal.dims if signal.rank == 2 else signal.has_rank(3)
    node.require(*[count >= 1 for count in parts], *[count <= 2 for count in parts])
    holds_one(node, node.input(1), given)
    step, frame = setting(node.input(1)), setting(given) if given else length
    if window:
        stated, frame = frame, None if window.known_rank is None else window.dim(0)
        if given and stated is not None and frame is not None:
            node.require(implies(stated >= 1, eq(frame, stated)))
    node.require(step is None or step >= 1, frame is None or frame <= length)
    frames = None
    if step is not None and frame is not None and node.assume(length - frame <= EXACT_UP_TO[FLOAT], Assumed.FLOAT):
        frames = (length - frame) // step + 1
    node.computed_shape(node.output, [batch, frames, _bins(frame, node.attr("onesided", 1)), 2])


@op("BlackmanWindow", "HammingWindow", "HannWindow")
def cosine_window(node: Site) -> None:
    """A vector of the given length."""
    node.output.has_type(node.attr("output_datatype", FLOAT))
    holds_one(node, node.input(0))
    node.computed_shape(node.output, [setting(node.input(0))])


@op("MelWeightMatrix")
def mel_weights(node: Site) -> None:
    """A row per bin of a one-sided DFT, and a column per mel band."""
    node.output.has_type(node.attr("output_datatype", FLOAT))
    holds_one(node, *node.inputs)
    node.computed_shape(node.output, [_bins(setting(node.input(1)), True), setting(node.input(0))])
