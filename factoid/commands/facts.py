"""`factoid facts`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import failures, output
from ..options import FILE, StatementOptions, feed_option, json_option, plugin_option, statement_options

if TYPE_CHECKING:
    from infer import Analysis
    from infer.facts import Fact

_LONGEST_VALUE = 60


@click.command("facts")
@click.argument("model", type=FILE)
@click.argument("patterns", metavar="[GLOB]...", nargs=-1)
@click.option("--op", "op_types", multiple=True, metavar="OPERATOR", help="Only what this operator makes.")
@click.option("--symbol", "symbols", multiple=True, metavar="SIZE", help="Only tensors whose shape has this size.")
@click.option("--unknown", is_flag=True, help="Only tensors that are not fully known.")
@statement_options
@feed_option
@plugin_option
@json_option
def command(
    model: Path,
    patterns: tuple[str, ...],
    op_types: tuple[str, ...],
    symbols: tuple[str, ...],
    unknown: bool,
    stated: StatementOptions,
    feed: Path | None,
    as_json: bool,
) -> None:
    """Show the type, shape, value and size in bytes of chosen tensors, or of the outputs of chosen nodes.

    \b
    Example:
      factoid facts model.onnx '*attn*' --op MatMul --symbol seq
    """
    from infer import Analysis
    from infer.explain.refusals import RefusedFeed

    from .. import json_form
    from ..api.questions import facts

    refused = None
    try:
        analysis = stated.analyze(model, feed=feed)
    except RefusedFeed as error:
        refused, analysis = error, Analysis(error.trial)
    found = facts(analysis, *patterns, op_types=op_types, symbols=symbols, unknown=unknown)
    if not as_json:
        _print(analysis, found)
    data = {name: json_form.tensor(analysis, name) for name in found} if as_json else {}
    if refused:
        failures.exit_with_conflict(click.get_current_context(), refused, tensors=data)
    if as_json:
        output.print_json({"tensors": data})


def _print(analysis: Analysis, found: Mapping[str, Fact]) -> None:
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
