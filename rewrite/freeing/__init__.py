"""Making sizes free that an export has frozen."""

from .pipeline import free
from .result import Blocker, FreedModel, FrozenError, Mend

__all__ = ["Blocker", "FreedModel", "FrozenError", "Mend", "free"]
