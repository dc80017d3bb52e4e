"""One form for the floors of a size whose remainder is restricted.

If `h % 32 == 0`, then `h`, `(h + 1) // 2` and `(h + 31) // 32` are all multiples of the one atom `h // 32`. Written
so, equal dims get equal normal forms. `spread` goes the other way, for reading.
"""

from __future__ import annotations

from functools import lru_cache
from math import gcd

from ..dims import Dim, Expr, symbol
from ..dims.expr import CACHE


class Alignment:
    """The size is `period * base + offset`, for one of `offsets`."""

    def __init__(self, name: str, period: int, residues: tuple[int, ...]) -> None:
        self.size, self.period = symbol(name), period
        start = max(zip(residues, (residues[-1] - period, *residues)), key=lambda pair: pair[0] - pair[1])[0]
        # The shift must not split the run of residues. Plain floors and ceilings read best.
        width = max((r - start) % period for r in residues)
        shift = next(k for k in (0, period - 1, -start % period) if (start + k) % period + width < period)
        self.base = (self.size + shift) // period
        first = (start + shift) % period - shift
        self.offsets = (first, first + width)

    def floor(self, shift: int, divisor: int) -> Dim | None:
        """`(size + shift) // divisor` in terms of the base, if the offset makes no difference to it."""
        common = gcd(divisor, self.period)
        low, high = ((offset + shift) // common for offset in self.offsets)
        return (self.period // common * self.base + low) // (divisor // common) if low == high else None

    def spread(self, times: int) -> Dim | None:
        """`times * base` as one floor of the size."""
        if self.period % times:
            return None
        divisor = self.period // times
        for shift in (0, divisor - 1, -self.offsets[0]):
            aligned = self.floor(shift, divisor)
            if isinstance(aligned, Expr):
                return (self.size + shift) // divisor - aligned.const
        return None


@lru_cache(CACHE)
def alignment(name: str, period: int, residues: tuple[int, ...]) -> Alignment | None:
    return Alignment(name, period, residues) if len(residues) < period else None
