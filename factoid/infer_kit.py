"""What operator rules are written with: the names of `infer.kit`."""

from typing import TYPE_CHECKING

from .shadowing import exported_by

if TYPE_CHECKING:
    from infer.kit import *  # noqa: F403
else:
    globals().update(exported_by("infer.kit"))
