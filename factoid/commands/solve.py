"""`factoid solve`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import output
from ..options import FILE, StatementOptions, feed_option, json_option, plugin_option, statement_options

if TYPE_CHECKING:
    from infer.queries import ShapeProfile, Sizes

_MOST_ROWS = 12


@click.command("solve")
@click.argument("model", type=FILE)
@click.argument("conditions", metavar="[CONDITION]...", nargs=-1)
@click.option("--largest/--smallest", help="The largest sizes, where the model limits them, or the smallest (default).")
@click.option(
    "--nearest",
    multiple=True,
    metavar="SIZES",
    help="The sizes nearest to these: height=700,width=500, or 700x500 for the last axes of the first input.",
)
@click.option(
    "--profile", is_flag=True, help="Min, opt and max shapes for TensorRT. --nearest says where opt should be."
)
@statement_options
@feed_option
@plugin_option
@json_option
def command(
    model: Path,
    conditions: tuple[str, ...],
    largest: bool,
    nearest: tuple[str, ...],
    profile: bool,
    stated: StatementOptions,
    feed: Path | None,
    as_json: bool,
) -> None:
    """Find valid input sizes: the smallest, the largest or the nearest.

    A condition may name macs, peak_bytes and weight_bytes, which `factoid cost` shows.

    \b
    Example:
      factoid solve detector.onnx --nearest 700x500
      factoid solve speech.onnx 'features[1] == 100'
      factoid solve decoder.onnx 'peak_bytes <= 2*2**30' --set batch=8 --largest
      factoid solve encoder.onnx --profile --assume 'batch <= 32 and seq <= 256' --nearest batch=8,seq=128
    """
    from .. import json_form, summary
    from ..api.questions import solve

    analysis = stated.analyze(model, feed=feed)
    answer = solve(analysis, *conditions, nearest=nearest, largest=largest, profile=profile)
    status, color = output.VERDICTS[answer.verdict]
    if as_json:
        output.print_json(
            {**json_form.sizes(answer), "values": answer.values, "assumes": json_form.assumptions(analysis)}
        )
    elif answer.verdict == "solved":
        if answer.profile:
            _print_profile(answer.profile)
        else:
            _print_sizes(answer, color)
        if answer.reason:
            output.say(f"note: {answer.reason}", "yellow")
        summary.print_assumptions(analysis)
    else:
        output.say(f"{answer.verdict}: {answer.reason}", color)
    click.get_current_context().exit(status)


def _print_sizes(answer: Sizes, color: str) -> None:
    from .. import summary

    output.say(output.assignments(answer.sizes) or "The model has no free sizes.", color)
    output.table([(figure, "=", value) for figure, value in answer.values.items()])
    texts = {name: "?" if dims is None else str(dims) for name, dims in answer.shapes.items()}
    output.table(summary.family_rows(texts), _MOST_ROWS)
    if limits := [(name, _span(*limits)) for name, limits in answer.ranges.items()]:
        output.heading("Limits")
        output.table(limits, _MOST_ROWS)
    summary.print_requirements("Within them, only where", answer.restrictions)


def _print_profile(profile: ShapeProfile) -> None:
    from .. import summary

    if not profile.shapes:
        output.say("The model's inputs have fixed shapes, so it needs no profile.")
        return
    output.table([("size", "min", "opt", "max"), *[(name, *sizes) for name, sizes in profile.sizes.items()]], indent="")
    if profile.trtexec:
        output.heading("For trtexec")
        output.table([(shlex.quote(argument),) for argument in profile.trtexec])
    if profile.onnxruntime:
        output.heading("For ONNX Runtime's TensorRT provider")
        output.table(profile.onnxruntime.items())
    for note in profile.notes:
        output.say(note, "yellow")
    if profile.between == "runs":
        output.say("Every size between min and max meets all known requirements.", "green")
    summary.print_requirements("Between them, a run needs", profile.restrictions)


def _span(low: int, high: int | None) -> str:
    if high is None:
        return f"from {low}, no upper limit"
    return f"only {low}" if low == high else f"from {low} to {high}"
