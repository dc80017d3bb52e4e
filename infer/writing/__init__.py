"""Writing an analysis back into a model."""

from .annotation import forget_annotation, redeclare
from .interface import correct_interface
from .shielding import MARK as SHIELD_MARK
from .shielding import Shields, keep_loadable

__all__ = ["SHIELD_MARK", "Shields", "correct_interface", "forget_annotation", "keep_loadable", "redeclare"]
