"""The operators of `Expr` and `Condition` whose results come from the modules that are built on those classes.

`expr` declares them, and this module defines them. The package imports it, so no dim is ever seen without them.
"""

from __future__ import annotations

from .conditions import nonnegative
from .division import floordiv
from .expr import Cond, Condition, Dim, Expr
from .printing import text


def _floordiv(self: Expr, other: Dim) -> Dim:
    return floordiv(self, other)


def _rfloordiv(self: Expr, other: Dim) -> Dim:
    return floordiv(other, self)


def _at_least(self: Expr, other: Dim) -> Cond:
    return nonnegative(self - other)


def _greater(self: Expr, other: Dim) -> Cond:
    return nonnegative(self - (other + 1))


def _at_most(self: Expr, other: Dim) -> Cond:
    return nonnegative(other - self)


def _less(self: Expr, other: Dim) -> Cond:
    return nonnegative(other - 1 - self)


Expr.__floordiv__, Expr.__rfloordiv__ = _floordiv, _rfloordiv
Expr.__ge__, Expr.__gt__, Expr.__le__, Expr.__lt__ = _at_least, _greater, _at_most, _less
Expr.__repr__ = text
Condition.__repr__ = text
