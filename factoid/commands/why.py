"""`factoid why`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import failures, output
from ..options import (
    FILE,
    StatementOptions,
    feed_option,
    json_option,
    origin_of_option,
    origins_option,
    plugin_option,
    ranges_option,
    statement_options,
)

if TYPE_CHECKING:
    from infer.explain import Step


@click.command("why")
@click.argument("model", type=FILE)
@click.argument("subject", metavar="'TENSOR[AXIS]'|NODE|CONDITION|SIZE")
@origins_option
@origin_of_option
@ranges_option
@statement_options
@feed_option
@plugin_option
@json_option
def command(
    model: Path,
    subject: str,
    origins: bool,
    origin_of: tuple[str, ...],
    ranges: bool,
    stated: StatementOptions,
    feed: Path | None,
    as_json: bool,
) -> None:
    """Show the nodes and statements that give a dim, a requirement or a range.

    \b
    Example:
      factoid why model.onnx 'logits[1]'
      factoid why model.onnx 'seq <= 512'
      factoid why model.onnx height
      factoid why model.onnx /embeddings/Add_1 --inputs failing.npz
      factoid why model.onnx logits --origin-of batch
      factoid why model.onnx position_ids --ranges
    """
    from infer import Analysis
    from infer.explain.refusals import RefusedFeed

    refused, axes = None, origin_of or origins
    try:
        steps = stated.analyze(model, feed=feed).why(subject, origins=axes, ranges=ranges)
    except RefusedFeed as error:
        refused = error
        steps = Analysis(error.free).why(subject, origins=axes, ranges=ranges) if axes or ranges else error.why(subject)
    if not as_json:
        _print(steps, f"no input axis is traced to {subject}" if axes else f"the model puts no condition on {subject}")
    data = list(map(asdict, steps))
    if refused:
        failures.exit_with_conflict(click.get_current_context(), refused, steps=data)
    if as_json:
        output.print_json({"steps": data})


def _print(steps: list[Step], if_none: str) -> None:
    width = len(str(len(steps))) + 1
    for number, step in enumerate(steps, 1):
        output.say(f"{f'#{number}':<{width}}  {step.claim}", bold=True)
        output.say(f"{'':<{width}}    {step.source}" + (f": {step.how}" if step.how else ""))
    if not steps:
        output.say(f"Nothing to explain: {if_none}.")
