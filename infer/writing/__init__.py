"""Writing an analysis back into a model."""

from .interface import correct_interface
from .shielding import keep_loadable

__all__ = ["correct_interface", "keep_loadable"]
