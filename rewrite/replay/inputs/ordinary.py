"""Giving inputs the values of ordinary use: valid token ids, positions that count up, and masks with padding."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...ir.constants import Array
from .uses import Span, draw_within

PADDINGS = ("right", "", "left")
"""Where a mask has its zeros. Only padding on the left leaves a causal model with rows that are fully masked."""


def is_mask(name: str, rank: int) -> bool:
    return "mask" in name.lower() and rank > 0


def make_ordinary(
    feeds: Mapping[str, Array], spans: Mapping[str, Span], padding: str, random: np.random.Generator
) -> None:
    """In place. `spans` has the values that inputs may take. Noise stays where neither use nor name tells more."""
    length = next((array.shape[1] for array in feeds.values() if array.ndim > 1), 1)
    names_its_masks = any(is_mask(name, array.ndim) for name, array in feeds.items())
    for name, array in feeds.items():
        if not array.size:
            continue
        is_integer, words = array.dtype.kind in "iu", name.lower()
        end = int(np.iinfo(array.dtype).max) + 1 if is_integer else 0
        end = int(min(end, max(spans[name][1], 0) + 1)) if name in spans else end
        if is_mask(name, array.ndim):
            kept = _kept(array.shape, padding, random)
            # PyTorch's `key_padding_mask` is true where there is padding.
            array[...] = ~kept if "pad" in words else kept
        elif is_integer and "position" in words and array.ndim:
            array[...] = np.arange(array.shape[-1], dtype=np.uint64) % np.uint64(min(end, 2**63))
        elif name in spans:
            draw_within(array, spans[name], random, all_over=True)
        elif is_integer and array.dtype.itemsize == 1:
            array[...] = random.integers(0, end, array.shape)
        elif is_integer and "len" in words:
            array[...] = min(length, end - 1)
        elif array.dtype.kind in "iub" and array.ndim > 1 and not names_its_masks:
            array[...] = _kept(array.shape, padding, random)
        elif array.dtype.kind in "fV" and array.ndim <= 1 and array.size == 1:
            # A lone number is a rate or a scale, and one near 0 may make the outputs huge.
            array[...] = random.uniform(0.8, 1.25)


def _kept(shape: tuple[int, ...], padding: str, random: np.random.Generator) -> Array:
    """Each sample keeps from half of its last axis to all but one element of it, and at least one."""
    size = shape[-1]
    if not padding or size == 1:
        return np.ones(shape, bool)
    samples = [shape[0] if axis == 0 and len(shape) > 1 else 1 for axis in range(len(shape))]
    kept = np.arange(size) < random.integers((size + 1) // 2, size, samples)
    return np.broadcast_to(kept if padding == "right" else kept[..., ::-1], shape)
