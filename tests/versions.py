"""What the tests leave out where onnx or ONNX Runtime is an older release, which cannot give their expected values."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

from rewrite.replay.runtimes import runs_empty_tensors

OLDER_RUNTIME = not runs_empty_tensors()

# Each pattern is searched for in the id of a test.
_NEED_RECENT_RUNTIME = {
    "it cannot be trusted with an empty input": (
        "test_check_tries_an_empty_cache",
        r"test_a_different_pair_is_refuted_by_inputs_that_show_it\[.*empty",
        "test_the_sizes_that_an_assumption_excludes_are_searched",
        "test_written_dims_mean_the_same_to_sympy",
        "test_an_assumption_stays_listed_when_it_solves_a_made_up_size",
        r"test_a_refutation_replays\[logits",
    ),
    "its kernel for the operator was changed later": (
        "tests/infer/ops/microsoft/",
        "test_half_precision_has_kernels_too",
        "test_double_precision_has_no_kernel_that_refuses_an_empty_query",
        r"test_dft\[.*inverse=1, onesided=1",
        r"test_each_form\[Resize<axes=\[-1",
        r"test_normalizations\[.*(Layer|RMS)Normalization",
        r"test_split\[.*num_outputs",
        r"test_an_operator_computes_its_formula\[y = (Pad|ReduceSum<noop|(Layer|RMS)Norm|.*count_include_pad=1)",
        r"test_replay_without_the_runtime_gives_what_the_runtime_gives\[.*count_include_pad=1",
    ),
    "it aborts on a Conv whose input has too few axes": (r"rules_out_the_ranks_that_its_filter_lacks\[Conv\]",),
    "it lets invalid nodes into the random models": ("tests/fuzz/", "test_random_models_keep_their_results"),
}

_LACKING = re.compile(r"ValidateOpsetForDomain|Unsupported model IR|NOT_IMPLEMENTED|is not a registered function")


def skip_without_opset(opset):
    if opset > onnx.defs.onnx_opset_version():
        pytest.skip(f"onnx {onnx.__version__} lacks opset {opset}")


def skip_on_older_runtime(reason):
    if OLDER_RUNTIME:
        pytest.skip(f"ONNX Runtime {onnxruntime.__version__}: {reason}")


def skip_if_listed(test_id):
    for reason, patterns in _NEED_RECENT_RUNTIME.items():
        if any(re.search(pattern, test_id) for pattern in patterns):
            skip_on_older_runtime(reason)


def can_run(feeds):
    """An older runtime may crash on an empty input."""
    return not OLDER_RUNTIME or all(value.size for value in feeds.values() if isinstance(value, np.ndarray))


class Session(onnxruntime.InferenceSession):
    def __init__(self, *arguments, **options):
        try:
            super().__init__(*arguments, **options)
        except Exception as error:
            if _LACKING.search(str(error)):
                skip_on_older_runtime("it lacks an opset or a kernel")
            raise

    def run(self, names, feeds):
        if not can_run(feeds):
            raise ValueError("an empty input is not run")
        return super().run(names, feeds)
