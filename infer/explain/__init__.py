"""Why a fact holds, and why a model cannot run. The modules load when an explanation is first needed."""

from .failures import explained
from .step import Step

__all__ = ["Step", "explained"]
