"""Running models: inputs to try, comparing results, and counterexamples. A run can refute, and never proves."""

from .checking import RunCheck, check_rewrite
from .counterexample import Counterexample, Difference
from .fingerprints import Fingerprint, Marks, fingerprint
from .preparing import without_claims
from .programs import Program
from .refuting import Hint, Refuter, declared_inputs
from .restrictions import Restrictions
from .runtimes import CustomOps, ExtraOperators, libraries, require_runtime
from .trials import MAX_TRIALS

__all__ = [
    "MAX_TRIALS", "Counterexample", "CustomOps", "Difference", "ExtraOperators", "Fingerprint", "Hint", "Marks",
    "Program", "Refuter", "Restrictions", "RunCheck", "check_rewrite", "declared_inputs", "fingerprint", "libraries",
    "require_runtime", "without_claims",
]  # fmt: skip
