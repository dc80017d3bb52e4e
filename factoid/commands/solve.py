"""`factoid solve`."""

from __future__ import annotations

from pathlib import Path

import click

from .. import output
from ..options import FILE, StatementOptions, feed_option, json_option, plugin_option, statement_options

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
@statement_options
@feed_option
@plugin_option
@json_option
def command(
    model: Path,
    conditions: tuple[str, ...],
    largest: bool,
    nearest: tuple[str, ...],
    stated: StatementOptions,
    feed: Path | None,
    as_json: bool,
) -> None:
    """Find valid input sizes: the smallest, the largest or the nearest.

    \b
    Example:
      factoid solve detector.onnx --nearest 700x500
      factoid solve speech.onnx 'features[1] == 100'
    """
    from .. import json_form, summary
    from ..api.questions import solve

    analysis = stated.analyze(model, feed=feed)
    answer = solve(analysis, *conditions, nearest=nearest, largest=largest)
    status, color = output.VERDICTS[answer.verdict]
    if as_json:
        shapes = {
            name: None if dims is None else list(map(json_form.element, dims)) for name, dims in answer.shapes.items()
        }
        data = {"verdict": answer.verdict, "reason": answer.reason, "sizes": answer.sizes, "ranges": answer.ranges}
        output.print_json({**data, "shapes": shapes, "assumes": json_form.assumptions(analysis)})
    elif answer.verdict == "solved":
        output.say(output.assignments(answer.sizes) or "The model has no free sizes.", color)
        texts = {name: "?" if dims is None else str(dims) for name, dims in answer.shapes.items()}
        output.table(summary.family_rows(texts), _MOST_ROWS)
        limits = [(name, _span(*limits)) for name, limits in answer.ranges.items()]
        if limits:
            output.heading("Limits")
            output.table(limits, _MOST_ROWS)
        summary.print_assumptions(analysis)
    else:
        output.say(f"{answer.verdict}: {answer.reason}", color)
    click.get_current_context().exit(status)


def _span(low: int, high: int | None) -> str:
    if high is None:
        return f"from {low}, no upper limit"
    return f"only {low}" if low == high else f"from {low} to {high}"
