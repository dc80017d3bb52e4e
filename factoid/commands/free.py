"""`factoid free`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import files, output
from ..options import FILE, StatementOptions, custom_ops_option, json_option, plugin_option, statement_options

if TYPE_CHECKING:
    from rewrite.freeing import FreedModel, FrozenError

_MOST_MENDS = 20


@click.command("free")
@click.argument("model", type=FILE)
@click.option("-o", "--output", "target", type=FILE, metavar="OUT", required=True, help="Write the freed model.")
@click.option("--freeze-defaults", is_flag=True, help="Make constants of the inputs that have an initializer.")
@statement_options
@custom_ops_option
@plugin_option
@json_option
def command(
    model: Path,
    target: Path,
    freeze_defaults: bool,
    custom_ops: tuple[Path, ...],
    stated: StatementOptions,
    as_json: bool,
) -> None:
    """Make the batch free, or the frozen sizes that --input names.

    \b
    Example:
      factoid free model.onnx -o free.onnx
      factoid free model.onnx -o free.onnx --input 'image=[batch,3,height,width]'
    """
    from infer.solving import overridable
    from rewrite.freeing import FrozenError, free

    proto, folder = files.read_model(model)
    files.check_outputs([folder], None, model_output=target)
    try:
        with output.progress() as progress:
            freed = free(
                proto, freeze_defaults=freeze_defaults, data_folder=folder, custom_ops=custom_ops, progress=progress,
                **stated.arguments(proto),
            )  # fmt: skip
    except FrozenError as refusal:
        _print_refusal(refusal, as_json)
        if not stated.inputs and not as_json and set(refusal.sizes.values()) != {1}:
            output.say("If the batch is another axis than the first, name it, as in --input 'x=[128,batch,64]'.")
        if not freeze_defaults and not as_json and overridable(proto):
            output.say("Some inputs have a default. If they are weights, --freeze-defaults makes constants of them.")
        raise click.exceptions.Exit(output.REFUTED) from None
    for warning in (*freed.warnings, *freed.save(target)):
        output.warn(warning)
    if as_json:
        output.print_json(freed.as_json())
    else:
        _print_freed(freed)
        output.say(f"Wrote {target}")


def _print_refusal(refusal: FrozenError, as_json: bool) -> None:
    if as_json:
        blockers = [blocker._asdict() for blocker in refusal.blockers]
        output.print_json({"verdict": "refused", "sizes": refusal.sizes, "blockers": blockers})
        return
    output.say(f"refused: the model stays at {output.assignments(refusal.sizes)}, and nothing was written", "red", True)
    output.table([blocker] for blocker in refusal.blockers)


def _print_freed(freed: FreedModel) -> None:
    from .. import summary

    changes: dict[tuple[str, str, str], list[str]] = {}
    for mend in freed.mends:
        changes.setdefault((mend.op_type, mend.before, mend.after), []).append(mend.constant)
    nodes = len({mend.node for mend in freed.mends})
    output.heading(f"Changed at {output.count(nodes, 'node')}" if nodes else "No constant had to change")
    output.table(
        [
            (
                op_type,
                f"'{names[0]}'" + f" and {len(set(names)) - 1} more" * (len(set(names)) > 1),
                f"{before} -> {after}",
            )
            for (op_type, before, after), names in changes.items()
        ],
        _MOST_MENDS,
    )
    summary.print_analysis(freed.analysis)
    old = output.assignments(freed.sizes)
    if freed.unproved:
        output.say(
            f"not proved: that {output.count(len(freed.unproved), 'change')} keep the results at {old}", "yellow"
        )
        output.table([[name] for name in freed.unproved], 3)
    else:
        output.say(f"proved: at {old} it gives what the original gives", "green")
    for name in freed.independent:
        output.say(f"proved: along {name}, each sample's result depends on that sample alone", "green")
    if others := [name for name in freed.sizes if name not in freed.independent]:
        output.say(f"note: pads and other numbers that depend on {' or '.join(others)} but show in no shape are kept")
    if freed.tested_at:
        output.say(f"tested: it runs at {output.assignments(freed.tested_at)}")
