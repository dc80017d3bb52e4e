"""Symbolic integers and conditions on them: the names of `infer.dims`."""

from typing import TYPE_CHECKING

from .shadowing import exported_by

if TYPE_CHECKING:
    from infer.dims import *  # noqa: F403
else:
    globals().update(exported_by("infer.dims"))
