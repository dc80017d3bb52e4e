"""`factoid cost`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import output
from ..options import FILE, StatementOptions, feed_option, json_option, plugin_option, statement_options

if TYPE_CHECKING:
    from infer.costing import Cost, CostNote, CostShare
    from infer.dims import Dim

_MOST_ROWS = 12
_MOST_NOTES = 4
_COUNTS = (1000, ("", "k", "M", "G", "T", "P", "E"))
_BYTES = (1024, ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"))
_PREFIXES = {"exact": "", "at most": "at most ", "at least": "at least ", "estimate": "an estimate of "}


@click.command("cost")
@click.argument("model", type=FILE)
@click.option("--depth", type=click.IntRange(1), metavar="N", help="Tell modules apart by N parts of their names.")
@click.option("--all", "everything", is_flag=True, help="Show every row, not only the dearest.")
@statement_options
@feed_option
@plugin_option
@json_option
def command(
    model: Path, depth: int | None, everything: bool, stated: StatementOptions, feed: Path | None, as_json: bool
) -> None:
    """Count multiply-adds, weights and peak memory, as formulas over the input sizes.

    \b
    Example:
      factoid cost model.onnx
      factoid cost model.onnx --set batch=8,seq=512
    """
    from .. import json_form, summary
    from ..api.costing import cost

    analysis = stated.analyze(model, feed=feed)
    found = cost(analysis, depth=depth)
    if as_json:
        output.print_json({**json_form.cost(found), "assumes": json_form.assumptions(analysis)})
        return
    rows, notes = (None, None) if everything else (_MOST_ROWS, _MOST_NOTES)
    _print_totals(found, notes)
    _print_shares("operator", found.by_operator, found, rows)
    if any(share.name for share in found.by_module):
        _print_shares("module", found.by_module, found, rows)
    _print_notes("Not counted", found.uncounted, notes)
    _print_notes("Counted at its most", found.bounded, notes)
    if found.data_dependent:
        made = {size.name: f"made by {size.op_type} '{size.node}'" for size in analysis.data_sizes}
        output.heading("Sizes that depend on the data")
        output.table([(name, made.get(name, "")) for name in found.data_dependent], notes)
    summary.print_assumptions(analysis)


def _print_totals(found: Cost, most: int | None) -> None:
    macs, peak = (_PREFIXES[found.accuracy[figure]] for figure in ("macs", "peak_bytes"))
    places = [f"at {each.op_type} '{each.node}'" if each.node else "" for each in found.peaks]
    several = len(found.peaks) > 1
    rows = [
        ("macs", macs + _amount(found.macs, _COUNTS)),
        ("weight_bytes", _amount(found.weight_bytes, _BYTES)),
        ("parameters", _amount(found.parameters, _COUNTS)),
        ("peak_bytes", peak + ("the greatest of" if several else f"{_amount(found.peak_bytes, _BYTES)} {places[0]}")),
    ]
    output.table(rows, indent="")
    if several:
        output.table([(_amount(each.bytes, _BYTES), place) for each, place in zip(found.peaks, places)], most)


def _print_shares(kind: str, shares: Sequence[CostShare], whole: Cost, most: int | None) -> None:
    """Without `--all`, those that do no products and hold under a hundredth of the weights are left out."""
    rows = []
    for share in shares:
        if most is None or share.macs != 0 or 100 * share.weight_bytes > whole.weight_bytes:
            macs = _amount(share.macs, _COUNTS)
            if isinstance(share.macs, int) and isinstance(whole.macs, int) and whole.macs:
                macs += f" ({share.macs / whole.macs:.0%})"
            rows.append((share.name or "(no module)", _amount(share.weight_bytes, _BYTES), macs))
    if rows:
        output.heading(f"By {kind}")
        output.table([(kind, "weights", "macs"), *rows], most and most + 1)


def _print_notes(title: str, notes: Sequence[CostNote], most: int | None) -> None:
    """Nodes that have the same reason share a row."""
    alike: dict[tuple[str, str], list[CostNote]] = {}
    for note in notes:
        alike.setdefault((note.figure, note.reason), []).append(note)
    rows = []
    for (figure, reason), (first, *others) in alike.items():
        more = f" and {len(others)} more" if others else ""
        rows.append((figure, f"{first.op_type or 'input'} '{first.node}'{more}: {reason}"))
    if rows:
        output.say(title, "yellow", bold=True)
        output.table(rows, most)


def _amount(dim: Dim, units: tuple[int, Sequence[str]]) -> str:
    from infer.costing.growth import leading_terms

    if not isinstance(dim, int):
        return leading_terms(dim)
    base, names = units
    # A number past the largest unit is written out.
    power = sum(dim >= base**exponent for exponent in range(1, len(names) + 1)) % len(names)
    number = f"{dim / base**power:.{2 if dim < 10 * base**power else 1}f}" if power else str(dim)
    return f"{number} {names[power]}".rstrip()
