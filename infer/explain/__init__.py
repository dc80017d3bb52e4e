"""Why a fact holds, and why a model cannot run. The modules load when an explanation is first needed."""

from .failures import explained

__all__ = ["explained"]
