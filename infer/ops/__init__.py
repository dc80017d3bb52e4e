"""The operators' rules, one module per family.

The families that nearly every model uses are imported here. The others load when an operator is first asked for.
"""

from . import (  # noqa: F401
    elementwise,
    generators,
    indexing,
    joining,
    normalization,
    products,
    quantization,
    reductions,
    reshaping,
    resizing,
    windows,
)
