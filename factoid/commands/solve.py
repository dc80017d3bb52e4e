"""`factoid solve`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import output
from ..options import FILE, Stated, json_option, plugin_option, statement_options

if TYPE_CHECKING:
    from infer import Analysis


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
@statement_options
@plugin_option
@json_option
def command(
    model: Path, conditions: tuple[str, ...], largest: bool, nearest: tuple[str, ...], stated: Stated, as_json: bool
) -> None:
    """Find valid input sizes: the smallest, the largest or the nearest.

    \b
    Example:
      factoid solve detector.onnx --nearest 700x500
      factoid solve speech.onnx 'features[1] == 100'
    """
    from .. import json_form, summary

    analysis = stated.analyze(model)
    targets = {name: size for text in nearest for name, size in _targets(analysis, text)}
    answer = analysis.solve(*conditions, nearest=targets, largest=largest)
    status, color = output.VERDICTS[answer.verdict]
    if as_json:
        shapes = {
            name: None if dims is None else list(map(json_form.element, dims)) for name, dims in answer.shapes.items()
        }
        data = {"verdict": answer.verdict, "reason": answer.reason, "sizes": answer.sizes, "ranges": answer.ranges}
        output.print_json({**data, "shapes": shapes, "assumes": json_form.assumptions(analysis)})
    elif answer.verdict == "solved":
        output.say(output.assignments(answer.sizes) or "The model has no free sizes.", color)
        output.table(
            summary.family_rows({name: "?" if dims is None else str(dims) for name, dims in answer.shapes.items()}), 12
        )
        limits = [(name, _span(*limits)) for name, limits in answer.ranges.items()]
        if limits:
            output.heading("Limits")
            output.table(limits, 12)
        summary.print_assumptions(analysis)
    else:
        output.say(f"{answer.verdict}: {answer.reason}", color)
    click.get_current_context().exit(status)


def _span(low: int, high: int | None) -> str:
    return f"from {low}, no upper limit" if high is None else f"only {low}" if low == high else f"from {low} to {high}"


def _targets(analysis: Analysis, text: str) -> list[tuple[str, int]]:
    from infer import InferenceFact, UsageError

    if "=" in text:
        pairs = [part.rpartition("=") for part in re.split(r"(?<=\d)\s*[,\s]\s*(?=[^=]*=)", text.strip())]
        if not all(name.strip() and size.strip().isdecimal() for name, _, size in pairs):
            raise UsageError(f"--nearest takes whole numbers, as in height=700,width=500, not '{text}'")
        return [(name.strip(), int(size)) for name, _, size in pairs]
    dims = InferenceFact.parse(text).shape.dims
    fact = analysis.fact(analysis.inputs[0]) if analysis.inputs else None
    shape = (fact.dims or ()) if isinstance(fact, InferenceFact) else ()
    # In a channels-last image, the last axes that are free are not the last axes.
    free = [axis for axis, dim in enumerate(shape) if not isinstance(dim, int)]
    axes = range(len(shape)) if len(dims) == len(shape) else free[len(free) - len(dims) :]
    if not dims or len(axes) != len(dims):
        raise UsageError(f"'{text}' does not fit the first input, {fact}; name the sizes, as in height=700,width=500")
    return [(f"{analysis.inputs[0]}[{axis}]", dim) for axis, dim in zip(axes, dims) if isinstance(dim, int)]
