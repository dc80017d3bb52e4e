"""`factoid why`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from .. import output
from ..options import FILE, StatementOptions, json_option, plugin_option, statement_options


@click.command("why")
@click.argument("model", type=FILE)
@click.argument("subject", metavar="'TENSOR[AXIS]'|CONDITION|SIZE")
@statement_options
@plugin_option
@json_option
def command(model: Path, subject: str, stated: StatementOptions, as_json: bool) -> None:
    """Show the nodes and statements that give a dim or a requirement.

    \b
    Example:
      factoid why model.onnx 'logits[1]'
      factoid why model.onnx 'seq <= 512'
      factoid why model.onnx height
    """
    steps = stated.analyze(model).why(subject)
    if as_json:
        output.print_json({"steps": [asdict(step) for step in steps]})
        return
    width = len(str(len(steps))) + 1
    for number, step in enumerate(steps, 1):
        output.say(f"{f'#{number}':<{width}}  {step.claim}", bold=True)
        output.say(f"{'':<{width}}    {step.source}" + (f": {step.how}" if step.how else ""))
    if not steps:
        output.say(f"Nothing to explain: the model puts no condition on {subject}.")
