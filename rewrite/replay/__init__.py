"""Running models: inputs to try, comparing results, and counterexamples. A run can refute, and never proves."""

from .checking import RunCheck, check_rewrite
from .counterexample import Counterexample, Difference, Maker
from .fingerprints import Fingerprint, Marks, Rearrangements, fingerprint
from .inputs.masks import ORDINARY_MASKS
from .loading import LoadCheck, check_loading, checker_notes
from .preparing import free_inputs, without_claims
from .programs import Program
from .refuting import Hint, Refuter, declared_inputs
from .restrictions import Restrictions
from .runtimes import CustomOps, ExtraOperators, libraries, require_runtime
from .search.trials import MAX_TRIALS, Progress
from .sessions.weights import WeightFile
from .worker import start_worker

__all__ = [
    "MAX_TRIALS", "ORDINARY_MASKS", "Counterexample", "CustomOps", "Difference", "ExtraOperators", "Fingerprint",
    "Hint", "LoadCheck", "Maker", "Marks", "Program", "Progress", "Rearrangements", "Refuter", "Restrictions",
    "RunCheck", "WeightFile", "check_loading", "check_rewrite", "checker_notes", "declared_inputs", "fingerprint",
    "free_inputs", "libraries", "require_runtime", "start_worker", "without_claims",
]  # fmt: skip
