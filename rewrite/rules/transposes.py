"""Chains of Transpose."""

from __future__ import annotations

from ..builder import Builder
from ..definition import Replacement
from ..matching import Match
from ..patterns import Any, Call
from ..registry import rule


@rule(
    Call("Transpose", Call("Transpose", Any("x"), name="inner"), name="outer"),
    shared=True,
    examples="(float[A,B,C] x) => (float[B,A,C] y) { t = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[0,2,1]>(t) }",
)
def merge_transposes(m: Match, new: Builder) -> Replacement:
    """Two permutations are one."""
    if m.output.rank is None:
        return None
    return new.Transpose(m["x"], perm=[m["inner"].perm[axis] for axis in m["outer"].perm])
