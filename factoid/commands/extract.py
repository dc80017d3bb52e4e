"""`factoid extract`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import files, output
from ..options import FILE, StatementOptions, json_option, plugin_option, statement_options

if TYPE_CHECKING:
    from rewrite.extracting import Extraction

_ENDS = ("--from", "--to")
_MOST_ROWS = 12


class _ExtractCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--from a b` stands for `--from a --from b`. The model may follow such a list."""
        takes_value = {name for option in self.params if not getattr(option, "is_flag", True) for name in option.opts}
        end = args.index("--") if "--" in args else len(args)
        listed: dict[int, str] = {}
        flag, has_model, is_value = "", end < len(args) - 1, False
        for position, word in enumerate(args[:end]):
            if is_value:
                is_value = False
                if flag and word.partition("=")[0] in (*_ENDS, "-o"):
                    ctx.fail(f"{flag} needs the name of a tensor or a node.")
            elif word.startswith("-"):
                name = word.partition("=")[0]
                flag, is_value = name if name in _ENDS else "", word in takes_value
            elif flag:
                listed[position] = flag
            else:
                has_model = True
        if listed and not has_model:
            del listed[max(listed, key=lambda position: (os.path.isfile(args[position]), position))]
        words = [f"{listed[position]}={word}" if position in listed else word for position, word in enumerate(args)]
        return super().parse_args(ctx, words)


@click.command("extract", cls=_ExtractCommand)
@click.argument("model", type=FILE)
@click.option("--from", "from_", multiple=True, metavar="T...", help="The part's inputs; by default the model's.")
@click.option("--to", multiple=True, metavar="T...", help="The part's outputs; by default the model's.")
@click.option("-o", "--output", "target", type=FILE, metavar="OUT", help="Where to write; without it, only report.")
@click.option("--no-overlap", is_flag=True, help="Make inputs of all else that crosses the cut; compute none again.")
@statement_options
@plugin_option
@json_option
def command(
    model: Path,
    from_: tuple[str, ...],
    to: tuple[str, ...],
    target: Path | None,
    no_overlap: bool,
    stated: StatementOptions,
    as_json: bool,
) -> None:
    """Cut out a part of a model that loads and runs alone.

    \b
    Example:
      factoid extract model.onnx --from /layer.3/Add_output_0 --to logits -o tail.onnx

    Each T is a tensor, a node, which stands for its outputs, or a glob of either.
    """
    from infer import ModelError
    from rewrite.extracting import extract

    from ..api.reports import to_json

    source, folder = files.read_model(model)
    files.check_outputs([folder], target)
    try:
        part = extract(source, from_, to, overlap=not no_overlap, data_folder=folder, **stated.arguments(source))
    except ModelError as error:
        raise ModelError(f"{model}: {error}") from error
    warnings = [*part.warnings, *part.save(target)] if target else part.warnings
    for warning in warnings:
        output.warn(warning)
    if as_json:
        output.print_json(to_json(part) | {"warnings": warnings, "written": target and str(target)})
        return
    _print_part(part, len(source.graph.node))
    if target:
        output.say(f"Wrote {target}")


def _print_part(part: Extraction, nodes: int) -> None:
    from ..summary import family_rows

    asked = {name: fact for name, fact in part.inputs.items() if name not in part.side_inputs}
    side = {name: part.inputs[name] for name in part.side_inputs}
    output.heading(f"Nodes: {len(part.model.graph.node):,} of {nodes:,}")
    for title, facts in (("Inputs", asked), ("Side inputs", side), ("Outputs", part.outputs)):
        if facts:
            output.heading(title)
            output.table(family_rows({name: str(fact) for name, fact in facts.items()}))
    sections: dict[str, list[tuple[str, ...]]] = {
        "Computed again from before the cut (--no-overlap avoids that)": [(name,) for name in part.recomputed],
        "Sizes in the whole model": [(name, f"= {formula}") for name, formula in part.sizes.items()],
        "Input contract": [(kind, text) for kind, texts in part.contract.as_json().items() for text in texts],
    }
    for title, rows in sections.items():
        if rows:
            output.heading(title)
            output.table(rows, _MOST_ROWS)
