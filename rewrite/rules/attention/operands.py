"""The queries, keys and values in the forms that a kernel takes, from the earliest tensors that have those forms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from itertools import product as combinations

from infer.dims import Dim, product
from rewrite import Builder, Match, Value
from rewrite.kit import VIEWS, SizeBuilder, decline, position, reshaped

from .blocks import AttentionBlock
from .layouts import AxisPart, AxisRole, heads_inside, heads_outside, joined, places, quotient
from .sources import OperandSource, sources_of

_KEEPING_KEYS = VIEWS | {"Cast", "DequantizeLinear", "Expand", "Gather", "Mul", "Slice", "Split", "Tile", "Transpose"}
"""These stand between a cache that is passed in and the product that reads it."""


@dataclass(frozen=True)
class KernelOperands:
    """What a kernel reads, and what it is left to do with that."""

    queries: OperandSource
    keys: OperandSource
    values: OperandSource
    batch: Dim
    heads: int

    def __iter__(self) -> Iterator[OperandSource]:
        return iter((self.queries, self.keys, self.values))

    @property
    def scale(self) -> float:
        return self.queries.scale * self.keys.scale

    @property
    def shared_heads(self) -> int:
        return self.heads // self.keys.repeats

    @property
    def rank(self) -> int:
        """That of the form which most of them have."""
        return 3 if sum(map(self.has_heads_inside, self)) >= 2 else 4

    @property
    def pasts(self) -> list[Value]:
        return [source.cache.past for source in self if source.cache]

    @property
    def presents(self) -> list[Value]:
        return [source.cache.present for source in self if source.cache]

    def dims(self, source: OperandSource) -> tuple[Dim, Dim, Dim, Dim]:
        heads = self.heads // source.repeats
        return self.batch, heads, source.length(AxisRole.POSITION), source.length(AxisRole.FEATURE)

    def has_heads_inside(self, source: OperandSource) -> bool:
        return source.layout == heads_inside(*self.dims(source))

    def has_heads_outside(self, source: OperandSource) -> bool:
        return source.layout == heads_outside(*self.dims(source))


def operands_of(m: Match, block: AttentionBlock, may_share_heads: bool) -> KernelOperands:
    """Those that leave the most to the kernel: shared heads first, then the split into heads, then the cache."""
    queries = [source for source in sources_of(block.queries) if source.repeats == 1 and source.cache is None]
    keys, values = list(sources_of(block.keys)), [source for source in sources_of(block.values) if source.scale == 1]
    if not queries:
        decline("its heads share their queries")
    pairs = [pair for pair in combinations(keys, values) if pair[0].repeats == pair[1].repeats]
    pairs = [pair for pair in pairs if may_share_heads or pair[0].repeats == 1]
    if not pairs:
        decline("its heads share keys and values in a way that the kernel does not take, or not with such a mask")
    repeats = max(key.repeats for key, _ in pairs)
    groups = product(block.dims[:-2])
    counts = [count for count in _head_counts(block, queries, keys) if isinstance(count, int) and count > 0]
    counts = [count for count in counts if count % repeats == 0 and quotient(groups, count) is not None]
    heads = block.heads or next(iter(counts), repeats)
    if heads % repeats:
        decline("its keys are shared by samples")
    choices = [
        KernelOperands(query, key, value, groups // heads, heads)
        for key, value in pairs
        if key.repeats == repeats
        for query in queries
    ]
    # The kernel makes the present caches, so it cannot read what is computed from them.
    presents = {source.cache.present for source in (*keys, *values) if source.cache}
    pasts = [source.cache.past for source in (*keys, *values) if source.cache]
    read = [*block.masks, *pasts, queries[-1].value, keys[-1].value, values[-1].value]
    may_cache = all(present.graph is m.graph for present in presents) and not _reads_any(m, read, presents)
    fitting = [choice for choice in choices if not choice.presents or (may_cache and _takes_cache(m, choice))]
    # Of equal ones the last, whose tensors are the earliest.
    return max(reversed(fitting), key=_merit)


def _merit(choice: KernelOperands) -> tuple[int, int, int]:
    """The fewer transpositions the better. With the heads inside, the result needs none either."""
    inside, outside = sum(map(choice.has_heads_inside, choice)), sum(map(choice.has_heads_outside, choice))
    return inside if choice.rank == 3 else 0, outside, len(choice.pasts)


def _head_counts(
    block: AttentionBlock, queries: Sequence[OperandSource], keys: Sequence[OperandSource]
) -> Iterator[Dim]:
    """Any factor of the groups gives the same result. The best is the one by which the operands were split."""
    for source in (*reversed(queries), *reversed(keys)):
        roles = [part.role for part in source.layout]
        if roles[-3:] == [AxisRole.POSITION, AxisRole.GROUP, AxisRole.FEATURE]:
            yield source.layout[-2].size * source.repeats
    yield from ((source.cache.past.dims or (1,) * 3)[-3:][0] * source.repeats for source in keys if source.cache)
    yield from (dims[-3] for dims in (*block.shapes, *[query.value.dims or () for query in queries]) if len(dims) > 3)


def empty_cache(m: Match, operands: KernelOperands) -> Value | None:
    """An input that holds the keys split into heads may be a cache, which must be allowed to be empty."""
    keys, length = operands.keys.value, operands.keys.length(AxisRole.POSITION)
    if length == operands.queries.length(AxisRole.POSITION) or m.knows(length >= 1):
        return None
    if keys.node is None and not operands.has_heads_inside(operands.keys):
        return keys
    while keys.node is not None and keys.node.operator in _KEEPING_KEYS:
        keys = keys.node.operands[0]
    return keys if keys.node is None and not keys.is_constant and (keys.rank or 0) > 3 else None


def _takes_cache(m: Match, choice: KernelOperands) -> bool:
    lengths = set()
    for source in (choice.keys, choice.values):
        if source.cache is None:
            return False
        batch, heads, _, size = choice.dims(source)
        dims = source.cache.present.dims or ()
        if len(dims) != 4 or dims != (batch, heads, dims[2], size) or source.cache.layout != heads_outside(*dims):
            return False
        lengths.add((source.cache.past.dims or dims)[2])
    return len(lengths) == 1 and len(set(choice.presents)) == 2 and not empty_cache(m, choice)


def _reads_any(m: Match, values: Sequence[Value], wanted: set[Value]) -> bool:
    start = min((position(m, value) for value in wanted), default=None)
    seen, work = set(values), list(values)
    while work and start is not None:
        value = work.pop()
        if value.node is not None and position(m, value) >= start:
            earlier = set(value.node.reads()) - seen
            work += earlier
            seen |= earlier
    return not wanted.isdisjoint(seen)


def with_dims(m: Match, new: Builder, operands: KernelOperands, x: Value, dims: Sequence[Dim]) -> Value:
    """By a constant target if there is one. None of the dims may be 0."""
    return reshaped(m, new, x, dims) or new.Reshape(x, sizes(m, new, operands, dims))


def sizes(m: Match, new: Builder, operands: KernelOperands, dims: Sequence[Dim]) -> Value:
    """Not from the present caches, which the kernel is yet to make."""
    made = SizeBuilder(m, new, before=[cache.node for cache in operands.presents if cache.node]).compute(list(dims))
    if made is None:
        decline("no tensor outside the block has the sizes of its heads")
    return made


def in_form(m: Match, new: Builder, operands: KernelOperands, source: OperandSource, rank: int) -> Value:
    """`[batch, length, heads * size]` for rank 3, and `[batch, heads, length, size]` for rank 4."""
    batch, heads, length, size = dims = operands.dims(source)
    middle = [AxisPart(AxisRole.GROUP, 1, heads), AxisPart(AxisRole.POSITION, 1, length)]
    outer, inner = AxisPart(AxisRole.GROUP, heads, batch), AxisPart(AxisRole.FEATURE, 1, size)
    wanted = [outer, *(middle[::-1] if rank == 3 else middle), inner]
    x = source.value if source.layout == joined(wanted) else _permuted(m, new, operands, source, wanted)
    return with_dims(m, new, operands, x, (batch, length, heads * size) if rank == 3 else dims)


def _permuted(m: Match, new: Builder, operands: KernelOperands, source: OperandSource, wanted: list[AxisPart]) -> Value:
    """By one Transpose of the four axes, if the source has each in one piece."""
    for order in permutations(range(len(wanted))):
        if joined(wanted[axis] for axis in order) == source.layout:
            apart = with_dims(m, new, operands, source.value, [wanted[axis].size for axis in order])
            return new.Transpose(apart, perm=places(range(len(wanted)), order))
    decline(f"the heads of '{source.value.name}' are not laid out in a way that the kernel takes")
