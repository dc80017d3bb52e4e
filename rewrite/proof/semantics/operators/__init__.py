"""The semantics of the standard operators, a module for each family."""

from . import (  # noqa: F401
    generators,
    indexing,
    joining,
    normalizations,
    pointwise,
    products,
    reductions,
    reshaping,
    resizing,
    scattering,
    windows,
)
