"""What the kernel should try, and for how long. A fault here can only give `unknown`."""

from .search import Search
from .suspects import Labels, Layouts, no_labels

__all__ = ["Labels", "Layouts", "Search", "no_labels"]
