"""`factoid compare`: how far apart the results of two models are."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import files, output
from ..options import (
    FILE,
    StatementOptions,
    custom_ops_option,
    json_option,
    paired_names,
    plugin_option,
    report_option,
    statement_options,
)

if TYPE_CHECKING:
    from rewrite.compare import ModelComparison
    from rewrite.compare.results import OutputError, TensorError

_MOST_ROWS, _MOST_REMARKS = 12, 4
_VERDICTS = {
    "within": output.VERDICTS["proved"],
    "beyond": output.VERDICTS["refuted"],
    "failed": output.VERDICTS["refuted"],
    "unknown": output.VERDICTS["unknown"],
}


@click.command("compare")
@click.argument("first", type=FILE)
@click.argument("second", type=FILE)
@click.option(
    "--inputs",
    "feeds",
    multiple=True,
    type=FILE,
    metavar="PATH",
    help="Run on a .npz file, or on a folder of those or of ONNX test data.",
)
@click.option("--runs", type=int, metavar="N", help="Without --inputs, generate so many sets of inputs.  [default: 3]")
@click.option("--seed", type=int, metavar="N", help="The seed of the first of them.  [default: 0]")
@click.option("--atol", type=float, metavar="X", help="The error that any element may have.  [default: 0.001]")
@click.option("--rtol", type=float, metavar="X", help="The share of a float that is allowed on top.  [default: 0.01]")
@click.option("--pair", "pairs", multiple=True, metavar="NAME=NAME", help="Pair a renamed output or input.")
@click.option("--no-trace", is_flag=True, help="Measure only the outputs.")
@click.option("--save-inputs", type=FILE, metavar="FILE.npz", help="Write the inputs of the worst run.")
@statement_options
@report_option
@custom_ops_option
@plugin_option
@json_option
def command(
    first: Path,
    second: Path,
    feeds: tuple[Path, ...],
    pairs: tuple[str, ...],
    no_trace: bool,
    save_inputs: Path | None,
    stated: StatementOptions,
    report: Path | None,
    custom_ops: tuple[Path, ...],
    as_json: bool,
    **numbers: Any,
) -> None:
    """Measure how far the results of SECOND are from those of FIRST, and where the error arises.

    It is for models that are not meant to be equal, such as a quantized or float16 one and its original.

    \b
    Example:
      factoid compare model.onnx model_int8.onnx --inputs sample.npz --atol 0.05 --report error.html

    Exit status: 0 within the tolerance, 1 past it or SECOND fails, 3 nothing could be measured.
    """
    from infer import UsageError
    from infer.graph import check_outputs
    from infer.solving import files_at
    from rewrite.compare import compare
    from rewrite.replay import WeightFile, start_worker

    chosen = {name: value for name, value in numbers.items() if value is not None}
    if feeds and (idle := chosen.keys() & {"runs", "seed"}):
        raise UsageError(f"--{min(idle)} is for generated inputs, so it cannot go with --inputs")
    stated.refuse_files()
    start_worker()
    file = WeightFile()
    (ours, our_folder), (theirs, their_folder) = (file.lightened(*files.read_model(path)) for path in (first, second))
    folders = our_folder, their_folder
    check_outputs(folders, report, save_inputs, also_read=[read for path in feeds for read in files_at(path)])
    for path in (report, save_inputs):
        files.check_outputs(folders, path)
    with output.progress() as progress:
        found = compare(
            ours,
            theirs,
            feeds=feeds or None,
            pairs=paired_names(pairs, ours),
            trace=not no_trace,
            folders=folders,
            custom_ops=custom_ops,
            progress=progress,
            **(chosen | stated.arguments(ours)),
        )
    if save_inputs and found.runs:
        found.save_inputs(save_inputs)
    if report:
        from ..report import write_comparison

        write_comparison(report, f"{second} against {first}", found)
    if as_json:
        output.print_json(found.as_json())
    else:
        _print(found)
    click.get_current_context().exit(_VERDICTS[found.verdict][0])


def _print(found: ModelComparison) -> None:
    output.say(found, _VERDICTS[found.verdict][1], bold=True)
    output.table([*[("given", text) for text in found.given], *[("note", text) for text in found.notes]])
    if found.outputs:
        # The gravest must not be among the rows that are only counted.
        outputs = sorted(found.outputs, key=lambda error: (not (error.not_finite or error.mismatch), error.within))
        output.heading("Outputs")
        headings = ("output", "absolute", "relative", "cosine", "top-1", "past tolerance")
        output.table([headings, *map(_output_row, outputs)], _MOST_ROWS + 1)
        remarks = [(f"{error.name}: {remark}",) for error in outputs for remark in _remarks(error, found)]
        output.table(remarks, _MOST_REMARKS)
    if found.worst_run is not None:
        run = found.runs[found.worst_run]
        output.heading("Worst run")
        shapes = [f"{name}{list(shape)}" for name, shape in run.shapes.items()]
        output.table([(run.source, ", ".join(shapes[:4] + ["..."] * (len(shapes) > 4)))])
    if found.onsets:
        output.heading("First seen at")
        output.table((onset, f"{onset.model} model", onset.at, onset.detail) for onset in found.onsets)
    if found.growth:
        output.heading(f"Where the relative error grows most, of {output.count(len(found.tensors), 'paired tensor')}")
        output.table(map(_growth_row, found.growth))


def _output_row(error: OutputError) -> tuple[str, ...]:
    name = error.name if error.name == error.second_name else f"{error.name}={error.second_name}"
    figures = [(error.absolute, ".3g"), (error.relative, ".3g"), (error.cosine, ".6f"), (error.top1, ".2%")]
    past = f"{error.beyond:,} of {error.elements:,}" if error.elements else "-"
    return name, *["-" if figure is None else format(figure, form) for figure, form in figures], past


def _remarks(error: OutputError, found: ModelComparison) -> Iterator[str]:
    if error.mismatch:
        yield f"cannot be compared: {error.mismatch}"
    if worst := error.worst:
        yield f"worst at {list(worst.index)}, {worst.second!r} for {worst.first!r} ({found.runs[worst.run].source})"
    if error.not_finite:
        yield f"NaN or infinity that the other model lacks: {output.count(error.not_finite, 'element')}"
    if error.both_nan:
        yield f"NaN in both models, so not compared: {output.count(error.both_nan, 'element')}"
    if not (error.elements or error.mismatch or error.both_nan):
        yield "empty in every run"


def _growth_row(tensor: TensorError) -> tuple[object, ...]:
    return f"{tensor.incoming:.2g}", "->", f"{tensor.relative:.2g}", "converted" * tensor.converted, tensor.first
