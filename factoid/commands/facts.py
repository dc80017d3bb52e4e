"""`factoid facts`."""

from __future__ import annotations

from pathlib import Path

import click

from .. import output
from ..options import FILE, StatementOptions, json_option, plugin_option, statement_options

_LONGEST_VALUE = 60


@click.command("facts")
@click.argument("model", type=FILE)
@click.argument("patterns", metavar="[GLOB]...", nargs=-1)
@click.option("--op", "op_types", multiple=True, metavar="OPERATOR", help="Only what this operator makes.")
@click.option("--symbol", "symbols", multiple=True, metavar="SIZE", help="Only tensors whose shape has this size.")
@click.option("--unknown", is_flag=True, help="Only tensors that are not fully known.")
@statement_options
@plugin_option
@json_option
def command(
    model: Path,
    patterns: tuple[str, ...],
    op_types: tuple[str, ...],
    symbols: tuple[str, ...],
    unknown: bool,
    stated: StatementOptions,
    as_json: bool,
) -> None:
    """Show the type, shape, value and size in bytes of chosen tensors.

    \b
    Example:
      factoid facts model.onnx '*attn*' --op MatMul --symbol seq
    """
    from .. import json_form
    from ..api.questions import facts

    analysis = stated.analyze(model)
    found = facts(analysis, *patterns, op_types=op_types, symbols=symbols, unknown=unknown)
    if as_json:
        output.print_json({"tensors": {name: json_form.tensor(analysis, name) for name in found}})
        return
    inputs, rows = set(analysis.inputs), []
    for name, fact in found.items():
        maker, size = analysis.made_by(name), analysis.size_in_bytes(name)
        origin = maker[1] if maker else "input" if name in inputs else "-"
        rows.append((name, origin, _shortened(str(fact)), "?" if size is None else size))
    if rows:
        output.table([("tensor", "made by", "fact", "bytes"), *rows], indent="")
    else:
        output.say("No tensor passes the filters.")


def _shortened(fact: str) -> str:
    shape, equals, value = fact.partition(" = ")
    return fact if len(value) <= _LONGEST_VALUE else f"{shape}{equals}{value[:_LONGEST_VALUE]}...]"
