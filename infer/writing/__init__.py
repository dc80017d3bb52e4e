"""Writing an analysis back into a model."""

from .annotation import annotate_bodies, forget_annotation, redeclare
from .interface import correct_interface
from .shielding import MARK as SHIELD_MARK
from .shielding import keep_loadable

__all__ = ["SHIELD_MARK", "annotate_bodies", "correct_interface", "forget_annotation", "keep_loadable", "redeclare"]
