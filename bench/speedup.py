"""How much faster a rewrite makes each model of a folder, in ONNX Runtime with its own optimizations on."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from onnx import ModelProto

import infer
import rewrite
from factoid.options import StatementOptions
from infer.graph import external_tensors, load_with_folder, save, with_data
from rewrite.compare.generating import InputGenerator
from rewrite.compare.interface import PairedInterface
from rewrite.driver.targets import TARGETS
from rewrite.replay import Restrictions, WeightFile
from rewrite.replay.checking import TOLERANCE
from rewrite.replay.differences import first_difference
from rewrite.replay.preparing import fill_absent_weights, seed_random_nodes
from rewrite.replay.runtimes import Feeds

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

LENGTH = 128
"""Of each free size but the batch, or the nearest that the model accepts."""

_LOADS = 3
"""Where a session's weights come to lie in memory changes its speed by some percent, so both are loaded anew."""


class Speedup(NamedTuple):
    ratio: float
    seconds: float
    """Of one run of the original."""
    bytes_before: int
    bytes_after: int
    fused: int
    """The attention operators that the rewrite brought in."""
    softmaxes: int
    """Of the original. Each attention block that is spelled out has one."""
    inputs: str

    def __str__(self) -> str:
        sizes = f"{self.bytes_before:13,} -> {self.bytes_after:13,} bytes"
        fused = f"{self.fused} of {self.softmaxes} Softmax in fused attention"
        return f"x{self.ratio:.2f} {1000 * self.seconds:8.2f} ms {sizes}  {fused}  {self.inputs}"


def add_speedup_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", choices=TARGETS, help="as for `factoid rewrite`")
    parser.add_argument("--opset", type=int, help="as for `factoid rewrite`")
    for flag, name, form, meaning in (
        ("--set", "sizes", "SIZE=N", f"a size to run at; by default a batch is 1 and any other size {LENGTH}"),
        ("--input", "inputs", "NAME=FACT", "the shape or value of an input to run on, as in 'sr=int64[] = 16000'"),
    ):
        parser.add_argument(flag, dest=name, action="append", default=[], metavar=form, help=meaning)
    parser.add_argument("--seconds", type=float, default=3, help="the CPU time to spend on timing each model")


def speedup(folder: str, sizes: list[str], inputs: list[str], seconds: float, **options: Any) -> None:
    """Times each model of the folder against its rewrite, in paired runs on one thread, and compares their outputs.

    --set and --input choose the runs of the models that have those names; the rewrite keeps every size free.
    Weights whose file is absent are filled with noise. The exit status is 1 if a model could not be measured.
    """
    paths = sorted(path for pattern in ("*.onnx", "*.onnxtxt") for path in Path(folder).glob(pattern))
    if not paths:
        _refuse(f"{folder} is not a folder with .onnx or .onnxtxt files")
    stated = StatementOptions(inputs=tuple(inputs), sizes=tuple(sizes))
    try:
        unknown = _unknown_names(stated, paths)
    except infer.UsageError as error:
        _refuse(str(error))
    if unknown:
        _refuse(f"no model in {folder} has a size or an input named {', '.join(sorted(unknown))}")
    options = {name: value for name, value in options.items() if value is not None}
    ratios, width = [], max(len(path.name) for path in paths)
    for path in paths:
        try:
            found = _measure(path, stated, seconds, options)
        except Exception as error:  # The runtime's errors have no narrower class in common.
            print(f"{path.name:{width}}  failed: {error}", flush=True)
        else:
            print(f"{path.name:{width}}  {found}", flush=True)
            ratios.append(found.ratio)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"geometric mean x{mean:.2f}, worst x{min(ratios):.2f}; {len(ratios)} of {len(paths)} measured and equal")
    if len(ratios) < len(paths):
        sys.exit(1)


def _refuse(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def _unknown_names(stated: StatementOptions, paths: Iterable[Path]) -> set[str]:
    unknown = {name for names in _statements(stated, ModelProto()).values() for name in names}
    for path in paths if unknown else ():
        # A file that is no model is reported when its turn comes.
        with suppress(infer.ModelError):
            unknown -= _names(load_with_folder(path)[0])
    return unknown


def _statements(stated: StatementOptions, model: ModelProto) -> dict[str, dict[str, str]]:
    arguments = stated.arguments(model)
    return {kind: arguments[kind] for kind in ("inputs", "sizes")}


def _names(model: ModelProto) -> set[str]:
    """Of its inputs and their sizes."""
    sizes = {dim.dim_param for value in model.graph.input for dim in value.type.tensor_type.shape.dim}
    return sizes | {value.name for value in model.graph.input}


def _measure(path: Path, stated: StatementOptions, seconds: float, options: dict[str, Any]) -> Speedup:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        before, after = Path(first, "model.onnx"), Path(second, "model.onnx")
        _copy_to_run(path, before)
        result = rewrite.run(before, **options)
        result.save(after)
        fused = sum(count for name, count in (result.after - result.before).items() if name.endswith("Attention"))
        softmaxes = result.before["Softmax"]
        del result
        feeds = _checked_inputs(before, after, stated)
        rounds = [_paired_times(_session(before), _session(after), feeds, seconds / _LOADS) for _ in range(_LOADS)]
        return Speedup(
            statistics.median(statistics.median(old / new for old, new in times) for times in rounds),
            statistics.median(old for times in rounds for old, _ in times),
            _bytes_in(first),
            _bytes_in(second),
            fused,
            softmaxes,
            " ".join(dict.fromkeys(str(list(array.shape)).replace(" ", "") for array in feeds.values())),
        )


def _bytes_in(folder: str) -> int:
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def _copy_to_run(path: Path, copy: Path) -> None:
    """With noise for absent weights, and with seeds, so that the model and its rewrite draw the same numbers."""
    model, folder = load_with_folder(path)
    seed_random_nodes(model, {})
    noise = WeightFile()
    if fill_absent_weights(model, folder, noise):
        for tensor in list(external_tensors(model)):
            tensor.CopyFrom(with_data(tensor, noise.added_to(folder)))
    save(model, copy, folder)


def _session(path: Path) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _generated_inputs(path: Path, stated: StatementOptions) -> Iterator[Feeds]:
    """One sample to time, and then two of a larger batch, whose masks are padded on the right and on the left."""
    model, folder = load_with_folder(path)
    names = _names(model)
    statements = {
        kind: {name: text for name, text in texts.items() if name in names}
        for kind, texts in _statements(stated, model).items()
    }
    solution = infer.analyze(model, data_folder=folder, **statements).solution
    interface, restrictions = PairedInterface(model, model, {}), Restrictions(solution)
    for run, batch in enumerate((1, 2, 2)):
        generator = InputGenerator(solution, restrictions, interface, seed=0, lengths=[LENGTH], batch=batch)
        if (inputs := next(generator.candidates(run), None)) is None:
            raise ValueError("no sizes were found that are small enough to generate inputs; give others with --set")
        yield inputs.feeds


def _checked_inputs(before: Path, after: Path, stated: StatementOptions) -> Feeds:
    """The inputs to time. Raises ValueError unless the outputs agree as `rewrite --check` wants them to."""
    old, new, sets = _session(before), _session(after), list(_generated_inputs(before, stated))
    for feeds in sets:
        try:
            expected = old.run(None, feeds)
        except Exception as error:
            raise ValueError(f"the original does not run; choose its inputs with --set or --input: {error}") from None
        for output, *values in zip(old.get_outputs(), expected, new.run(None, feeds), strict=True):
            if found := first_difference(output.name, *values, TOLERANCE):
                raise ValueError(f"the outputs differ: '{found.tensor}' was {found.before} and is {found.after}")
    return sets[0]


def _paired_times(
    old: "InferenceSession", new: "InferenceSession", feeds: Feeds, seconds: float
) -> list[tuple[float, float]]:
    """Runs go old, new, new, old, so that neither a warm cache nor a drift of the machine favours one model."""

    def cpu_seconds(session: "InferenceSession") -> float:
        start = time.process_time()
        session.run(None, feeds)
        return time.process_time() - start

    # The first run of a session allocates its memory.
    for session in (old, new):
        session.run(None, feeds)
    times, end = [], time.process_time() + seconds
    while not times or time.process_time() < end:
        first, second, third, fourth = map(cpu_seconds, (old, new, new, old))
        times.append(((first + fourth) / 2, (second + third) / 2))
    return times
