"""What the kernel should try, and for how long. A fault here can only give `unknown`."""

from .search import Labels, Search, no_labels

__all__ = ["Labels", "Search", "no_labels"]
