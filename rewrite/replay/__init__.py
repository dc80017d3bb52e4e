"""Running models: inputs to try, comparing results, and counterexamples."""

# The prover and this package import each other, and only this order of loading works.
from .. import proof  # noqa: F401
