"""`factoid verify`: whether two models are equivalent."""

from __future__ import annotations

from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import output
from ..options import FILE, Stated, json_option

if TYPE_CHECKING:
    from rewrite.proof import Counterexample, Difference, Outcome

_STATUS = {"proved": output.DONE, "refuted": output.REFUTED, "unknown": output.UNDECIDED}
_COLORS = {"proved": "green", "refuted": "red", "unknown": "yellow"}
_MOST_ROWS = 12


@click.command("verify")
@click.argument("before", type=FILE)
@click.argument("after", type=FILE)
@click.option("--input", "inputs", multiple=True, metavar="NAME=FACT", help="Replace an input's declaration.")
@click.option("--set", "sizes", multiple=True, metavar="SIZE=N", help="Fix a size: batch=1.")
@click.option("--assume", multiple=True, metavar="CONDITION", help="Restrict the sizes: 'seq <= 2048'.")
@click.option("--save-inputs", type=FILE, metavar="FILE.npz", help="Write the inputs of a counterexample.")
@json_option
def command(
    before: Path,
    after: Path,
    inputs: tuple[str, ...],
    sizes: tuple[str, ...],
    assume: tuple[str, ...],
    save_inputs: Path | None,
    as_json: bool,
) -> None:
    """Prove that AFTER computes what BEFORE does, or find inputs on which it does not.

    \b
    Example:
      factoid verify model.onnx optimized.onnx --save-inputs witness.npz

    Exit status: 0 proved, 1 refuted, 3 undecided.
    """
    from infer.graph import load
    from rewrite.proof import verify

    first, second = load(before), load(after)
    stated = Stated(inputs=inputs, sizes=sizes).arguments(first)
    folders = (before.parent, after.parent)
    outcome = verify(first, second, inputs=stated["inputs"], sizes=stated["sizes"], assume=assume, folders=folders)
    if save_inputs and outcome.counterexample:
        _save(outcome.counterexample, save_inputs)
    if as_json:
        output.print_json(outcome_as_json(outcome))
    else:
        _report(outcome, save_inputs)
    click.get_current_context().exit(_STATUS[outcome.verdict])


def _save(found: Counterexample, path: Path) -> None:
    """Not by `numpy.savez`, which takes inputs called `file` or `allow_pickle` for its own arguments."""
    from zipfile import ZipFile

    import numpy as np

    from infer.graph import replacing

    with replacing(path) as stream, ZipFile(stream, "w") as archive:
        for name, array in found.inputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _report(outcome: Outcome, saved: Path | None) -> None:
    detail = str(outcome.grade) if outcome.verdict == "proved" else outcome.reason
    rows: list[tuple[str, object]] = []
    if found := outcome.counterexample:
        detail = "the outputs differ" if found.output else "the second model fails where the first runs"
        rows += [("sizes", ", ".join(f"{name}={size}" for name, size in found.sizes.items()))] * bool(found.sizes)
        rows += [("first at", found.first)] * (found.first != found.output)
        rows += [("output", found.output) if found.output else ("error", found.failure), ("run by", found.runtime)]
        rows += [("inputs", saved)] * bool(saved)
    if outcome.rounding:
        rows.append(("rounding", f"folded constants agree to a relative {outcome.rounding:.1e}"))
    if outcome.region:
        rows.append(("region", ", ".join(outcome.region[-_MOST_ROWS:])))
    if outcome.verdict == "unknown" and outcome.trials:
        rows.append(("tried", f"{output.count(outcome.trials, 'input')}, without finding a difference"))
    rows += [("given", text) for text in outcome.contract]
    rows += [("note" if found else "assumes", text) for text in outcome.assumes]
    output.say(f"{outcome.verdict}: {detail}", _COLORS[outcome.verdict], bold=True)
    output.table(rows)


def outcome_as_json(outcome: Outcome) -> dict[str, Any]:
    data: dict[str, Any] = {"verdict": outcome.verdict, "given": outcome.contract, "assumes": outcome.assumes}
    if outcome.grade is not None:
        data |= {"equality": outcome.grade.name.lower(), "rounding": outcome.rounding}
    elif found := outcome.counterexample:
        data["counterexample"] = {
            "sizes": found.sizes,
            "first": _difference(found.first),
            "output": _difference(found.output),
            "failure": found.failure,
            "runtime": found.runtime,
        }
    else:
        data |= {"reason": outcome.reason, "region": outcome.region}
    return data | {"trials": outcome.trials}


def _difference(found: Difference | None) -> dict[str, Any] | None:
    def plain(value: object) -> object:
        return value if isinstance(value, int) or (isinstance(value, float) and isfinite(value)) else str(value)

    if found is None:
        return None
    return {"tensor": found.tensor, "index": found.index, "before": plain(found.before), "after": plain(found.after)}
