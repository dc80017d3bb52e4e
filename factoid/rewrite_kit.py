"""What rewrite rules are written with: the names of `rewrite.kit`."""

from typing import TYPE_CHECKING

from .shadowing import exported_by

if TYPE_CHECKING:
    from rewrite.kit import *  # noqa: F403
else:
    globals().update(exported_by("rewrite.kit"))
