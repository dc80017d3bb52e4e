"""`factoid facts`."""

from __future__ import annotations

from collections.abc import Mapping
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
    from infer import Analysis
    from infer.facts import Fact
    from infer.queries.origins import AxisTrace
    from infer.values import ValueRange

_LONGEST_VALUE = 60


@click.command("facts")
@click.argument("model", type=FILE)
@click.argument("patterns", metavar="[GLOB]...", nargs=-1)
@click.option("--op", "op_types", multiple=True, metavar="OPERATOR", help="Only what this operator makes.")
@click.option("--symbol", "symbols", multiple=True, metavar="SIZE", help="Only tensors whose shape has this size.")
@click.option("--unknown", is_flag=True, help="Only tensors that are not fully known.")
@origins_option
@origin_of_option
@ranges_option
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
    origins: bool,
    origin_of: tuple[str, ...],
    ranges: bool,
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
    # Origins and ranges hold in the runs that succeed, so those of a refused feed are the model's without it.
    running = Analysis(refused.free) if refused else analysis
    known = set(running.tensors) if origins or origin_of or ranges else set()
    traces = {name: running.origins(name, *origin_of) for name in found if name in known and (origins or origin_of)}
    bounds = {name: running.value_range(name) for name in found if name in known and ranges}
    if not as_json:
        _print(analysis, found)
        _print_origins(traces)
        _print_ranges(found, bounds)
    data = {name: json_form.tensor(analysis, name, traces.get(name)) for name in found} if as_json else {}
    for name in data.keys() & bounds.keys():
        data[name]["range"] = json_form.value_range(bounds[name])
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


def _print_origins(traces: Mapping[str, Mapping[str, AxisTrace]]) -> None:
    rows = []
    for name, by_axis in traces.items():
        told = {axis: trace for axis, trace in by_axis.items() if str(trace) != "absent"}
        rows += [("" if at else name, *entry) for at, entry in enumerate(told.items())]
    if traces:
        output.heading("Origins")
        output.table(rows or [("None of these tensors depends on the input axes.",)])


def _print_ranges(found: Mapping[str, Fact], bounds: Mapping[str, ValueRange]) -> None:
    from infer.values import type_range

    rows = []
    for name, own in bounds.items():
        dtype = getattr(found[name], "dtype", None) or 0
        attained = [end for end, is_met in (("least", own.low_attained), ("greatest", own.high_attained)) if is_met]
        if own != type_range(dtype):
            note = f"attains the {' and the '.join(attained)}" if attained and not own.is_point else ""
            rows.append((own.describe(name, dtype), note))
    if bounds:
        output.heading("Ranges")
        output.table(rows or [("These tensors may hold any value of their types.",)])


def _shortened(fact: str) -> str:
    shape, equals, value = fact.partition(" = ")
    return fact if len(value) <= _LONGEST_VALUE else f"{shape}{equals}{value[:_LONGEST_VALUE]}...]"
