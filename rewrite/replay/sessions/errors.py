"""Why a model gave no result."""

from __future__ import annotations

GUARD = "the guard against too many trips"
"""The name of the node that fails when a loop is cut off."""

_LONGEST_MESSAGE = 400


class Unavailable(Exception):
    """The runtime cannot tell what the model does."""


class Exhausted(Unavailable):
    """A limit on memory or time was met."""


class Failure(Exception):
    """The model fails on these inputs."""


class Crash(Failure):
    """The runtime did not survive them."""


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:_LONGEST_MESSAGE]
