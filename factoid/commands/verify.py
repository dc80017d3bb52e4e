"""`factoid verify`: whether two models are equivalent."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import files, output
from ..options import FILE, StatementOptions, custom_ops_option, json_option, plugin_option

if TYPE_CHECKING:
    from rewrite.proof import Counterexample, Outcome
    from rewrite.replay import Maker

_MOST_ROWS = 12


@click.command("verify")
@click.argument("before", type=FILE)
@click.argument("after", type=FILE)
@click.option("--input", "inputs", multiple=True, metavar="NAME=FACT", help="Replace an input's declaration.")
@click.option("--fact", "facts", multiple=True, metavar="NAME=FACT", help="Add to what is known of a tensor of BEFORE.")
@click.option("--set", "sizes", multiple=True, metavar="SIZE=N", help="Fix a size: batch=1.")
@click.option(
    "--assume", multiple=True, metavar="CONDITION", help="Restrict the runs: 'seq <= 2048', 'ordinary masks'."
)
@click.option("--save-inputs", type=FILE, metavar="FILE.npz", help="Write the inputs of a counterexample.")
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Answer 'unknown' after so long."
)
@custom_ops_option
@plugin_option
@json_option
def command(
    before: Path,
    after: Path,
    inputs: tuple[str, ...],
    facts: tuple[str, ...],
    sizes: tuple[str, ...],
    assume: tuple[str, ...],
    save_inputs: Path | None,
    timeout: float | None,
    custom_ops: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Prove that AFTER computes what BEFORE does, or find inputs on which it does not.

    \b
    Example:
      factoid verify model.onnx optimized.onnx --save-inputs witness.npz

    Exit status: 0 proved, 1 refuted, 3 undecided.
    """
    from rewrite.compare import why_not_equal
    from rewrite.proof import verify
    from rewrite.replay import WeightFile, start_worker

    from .. import json_form

    start_worker()
    # The weights of the first model leave memory before the second is read.
    file = WeightFile()
    (first, first_folder), (second, second_folder) = (
        file.lightened(*files.read_model(path)) for path in (before, after)
    )
    files.check_outputs([first_folder, second_folder], save_inputs)
    stated = StatementOptions(inputs=inputs, facts=facts, sizes=sizes).arguments(first)
    with output.progress() as progress:
        outcome = verify(
            first,
            second,
            inputs=stated["inputs"],
            facts=stated["facts"],
            sizes=stated["sizes"],
            assume=assume,
            folders=(first_folder, second_folder),
            custom_ops=custom_ops,
            timeout=timeout,
            progress=progress,
        )
    if save_inputs and outcome.counterexample:
        outcome.counterexample.save(save_inputs)
    if as_json:
        output.print_json(json_form.outcome(outcome))
    else:
        _print(outcome, save_inputs)
        if not outcome and (cause := why_not_equal(first, second)):
            output.say(f"hint: {cause}; `factoid compare` measures how far apart such models are")
    click.get_current_context().exit(output.VERDICTS[outcome.verdict][0])


def _print(outcome: Outcome, saved: Path | None) -> None:
    detail = str(outcome.grade) if outcome.verdict == "proved" else outcome.reason
    rows: list[tuple[str, object]] = []
    if found := outcome.counterexample:
        detail = "the outputs differ" if found.output else "the second model fails where the first runs"
        detail = detail if found.loads else "the second model does not load"
        rows += _counterexample_rows(found, saved)
    if outcome.rounding:
        rows.append(("rounding", f"folded constants agree to a relative {outcome.rounding:.1e}"))
    if outcome.region:
        rows.append(("region", ", ".join(outcome.region[-_MOST_ROWS:])))
    if outcome.verdict == "unknown" and outcome.trials:
        rows.append(("tried", f"{output.count(outcome.trials, 'input')}, without finding a difference"))
    rows += [("given", text + " (contract)" * (text in outcome.from_contract)) for text in outcome.contract]
    rows += [("note" if found else "assumes", text) for text in outcome.assumes]
    rows += [("note", text) for text in outcome.notes]
    if outcome.remedy:
        rows.append(("remedy" if outcome.settled_by else "try", outcome.remedy))
    output.say(f"{outcome.verdict}: {detail}", output.VERDICTS[outcome.verdict][1], bold=True)
    output.table(rows)


def _made_by(maker: Maker | None, tensor: str) -> str:
    if maker is None:
        return "no node"
    return f"{maker.op_type} node '{maker.node}'" + f" (as {maker.tensor})" * (maker.tensor != tensor)


def _counterexample_rows(found: Counterexample, saved: Path | None) -> Iterator[tuple[str, object]]:
    if found.sizes:
        yield "sizes", ", ".join(f"{name}={size}" for name, size in found.sizes.items())
    if found.first != found.output:
        yield "first at", found.first
    if found.first and any(found.first.makers):
        made = [_made_by(maker, found.first.tensor) for maker in found.first.makers]
        yield "made by", f"{made[0]} before, {made[1]} after"
    yield ("output", found.output) if found.output else ("error", found.failure)
    if found.odd_mask:
        yield "masks", found.odd_mask
    yield "run by", found.runtime
    if saved:
        yield "inputs", saved
