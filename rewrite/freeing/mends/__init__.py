"""For each kind of node in which an export bakes a size, the patch that takes any size.

A mend gives the values that replace the node's outputs, or None if the node can stay. It raises Blocked if the node
cannot take the size, and also if it could in two ways that the old sizes do not tell apart.
"""

from .doubts import check_doubts, stretches_to_old_size
from .nodes import mend
from .visit import Visit

__all__ = ["Visit", "check_doubts", "mend", "stretches_to_old_size"]
