"""`factoid rewrite`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from .. import files, output, proof_output
from ..options import (
    FILE,
    StatementOptions,
    custom_ops_option,
    json_option,
    plugin_option,
    report_option,
    statement_options,
)

if TYPE_CHECKING:
    from rewrite import ConversionError, Result
    from rewrite.proof import Outcome

_MOST_ROWS = 20
_PROVE: dict[str, bool | Literal["strict"]] = {"on": True, "strict": "strict"}
_CHECK_STATUS = {"same": output.DONE, "different": output.REFUTED, "undecided": output.UNDECIDED}


def _byte_count(text: str) -> int:
    found = re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?)\s*(?:([kmg])(i?))?b?\s*", text.lower())
    if found is None:
        raise ValueError(f"{text!r} is not a number of bytes such as 4096, 1.5MB or 2GiB")
    number, prefix, binary = found.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmg".index(prefix or " "))


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A bare `--prove` must not take the model's path for its value."""
        end = args.index("--") if "--" in args else len(args)
        words = [
            "--prove=on" if word == "--prove" and following not in _PROVE else word
            for word, following in zip(args[:end], [*args[1:], ""])
        ]
        return super().parse_args(ctx, [*words, *args[end:]])


@click.command("rewrite", cls=_Command)
@click.argument("model", type=FILE)
@click.option("-o", "--output", "out", type=FILE, metavar="OUT", help="Where to write; without it, only report.")
@click.option("--passes", multiple=True, metavar="NAMES", help="Run these rules, groups and passes, not all.")
@click.option("--skip", multiple=True, metavar="NAMES", help="Leave out these rules, groups and passes.")
@click.option("--stop-after", type=click.IntRange(0), metavar="N", help="Stop after N patches, to bisect.")
@click.option("--explain", metavar="RULE", help="Say why a rule does not fire at the nodes that are left.")
@click.option("--exact", is_flag=True, help="Apply only patches that leave every bit of the results as it was.")
@click.option("--max-growth", type=_byte_count, metavar="BYTES", help="Let the model grow by so much, as in 200MB.")
@click.option("--opset", type=int, metavar="N", help="Convert the model to this opset first, upwards or downwards.")
@click.option(
    "--target",
    type=click.Choice(["onnxruntime"], case_sensitive=False),
    help="Fuse layers into the operators that are fastest in this runtime on the CPU.",
)
@click.option("--static", is_flag=True, help="Leave no computed shape, and declare every tensor with numbers.")
@click.option(
    "--max-unroll",
    type=click.IntRange(0),
    metavar="N",
    help="With --static: unroll loops of up to N iterations.  [default: 1024]",
)
@click.option("--check", is_flag=True, help="Compare both models in ONNX Runtime before writing.")
@click.option(
    "--prove",
    type=click.Choice(list(_PROVE)),
    metavar="[=strict]",
    help="Prove each patch, and leave out those that are refuted; with =strict, the undecided too, and "
    "verify the whole result.",
)
@click.option(
    "--drop-input", "drop_inputs", multiple=True, metavar="NAME", help="Remove an input that is stated or not read."
)
@click.option("--freeze-defaults", is_flag=True, help="Make constants of the inputs that have an initializer.")
@custom_ops_option
@report_option
@statement_options
@plugin_option
@json_option
def command(
    model: Path,
    out: Path | None,
    passes: tuple[str, ...],
    skip: tuple[str, ...],
    stop_after: int | None,
    explain: str | None,
    exact: bool,
    max_growth: int | None,
    opset: int | None,
    target: str | None,
    static: bool,
    max_unroll: int | None,
    check: bool,
    prove: str | None,
    drop_inputs: tuple[str, ...],
    freeze_defaults: bool,
    custom_ops: tuple[Path, ...],
    report: Path | None,
    stated: StatementOptions,
    as_json: bool,
) -> None:
    """Optimize a model. It keeps its inputs and outputs, its opset unless asked, and unless --static its dynamic sizes.

    \b
    Example:
      factoid rewrite model.onnx -o optimized.onnx --check
      factoid rewrite model.onnx -o static.onnx --static --set batch=1,seq=128

    NAMES are separated by commas; `factoid rules` lists them. If --check finds a difference, or the verification of
    the whole result does, if --static leaves a size open, or if the model cannot have that --opset, nothing is written
    and the exit status is 1. With --prove it is also 1 if a patch was refuted, and 3 if an undecided patch was applied
    or the verification is undecided.
    """
    import infer
    import rewrite
    from rewrite.driver.result import NotStaticError

    if custom_ops and not (check or prove):
        raise click.UsageError("--custom-ops only goes with --check or --prove, which run the models")
    if max_unroll is not None and not static:
        raise click.UsageError("--max-unroll only goes with --static")
    source, folder = files.read_model(model)
    files.check_outputs([folder], report, model_output=out)
    try:
        with output.progress() as progress:
            result = rewrite.run(
                source,
                passes=_names(passes) if passes else None,
                skip=_names(skip),
                stop_after=stop_after,
                explain=explain,
                exact=exact,
                max_growth=max_growth,
                opset=opset,
                target=target,
                static=static,
                max_unroll=max_unroll,
                prove=_PROVE[prove] if prove else False,
                check=check,
                custom_ops=custom_ops,
                progress=progress,
                drop_inputs=drop_inputs,
                freeze_defaults=freeze_defaults,
                data_folder=folder,
                **stated.arguments(source),
            )
    except infer.ModelError as error:
        raise infer.ModelError(f"{model}: {error}") from error
    except rewrite.ConversionError as error:
        _print_refusal(error, as_json)
        click.get_current_context().exit(output.UNDECIDED if error.undecided else output.REFUTED)
    except (rewrite.RefutedError, NotStaticError) as error:
        result, out = error.result, None
    if report:
        from ..report import write_rewrite

        write_rewrite(report, model.name, result, out)
    warnings = [*result.warnings, *result.save(out)] if out else result.warnings
    for warning in warnings:
        output.warn(warning)
    if as_json:
        output.print_json(_as_json(result, bool(prove), explain, out))
    else:
        _print_changes(result, explain, stop_after)
        _print_verdicts(result, bool(prove))
        _print_static(result)
        for written in filter(None, (out, report)):
            output.say(f"Wrote {written}")
    click.get_current_context().exit(_status(result))


def _status(result: Result) -> int:
    """A refutation outweighs what is undecided."""
    statuses = {proof_output.patch_status(result.records)}
    if result.open_parts:
        statuses.add(output.REFUTED)
    if result.check is not None:
        statuses.add(_CHECK_STATUS[result.check.verdict])
    if result.outcome is not None:
        statuses.add(output.VERDICTS[result.outcome.verdict][0])
    return output.REFUTED if output.REFUTED in statuses else max(statuses)


def _print_refusal(error: ConversionError, as_json: bool) -> None:
    if as_json:
        refusals = [refusal._asdict() for refusal in error.refusals]
        output.print_json({"refusals": refusals, "nearest_opset": error.nearest, "written": None})
        return
    output.say(f"Not converted to opset {error.opset}, so nothing is written", "red", bold=True)
    output.table([(refusal,) for refusal in error.refusals], _MOST_ROWS)
    if error.nearest is not None:
        output.say(f"The nearest opset that works is {error.nearest}.")


def _names(options: tuple[str, ...]) -> list[str]:
    return [name.strip() for option in options for name in option.split(",") if name.strip()]


def _print_changes(result: Result, explain: str | None, stop_after: int | None) -> None:
    from ..json_form import changed_opset

    before, after, applied = result.before, result.after, result.applied
    if opsets := changed_opset(result):
        output.heading(f"Opset: {opsets['before']} -> {opsets['after']}")
    output.heading(f"Nodes: {before.total():,} -> {after.total():,}")
    changed = [op for op in sorted({*before, *after}) if before[op] != after[op]]
    changed.sort(key=lambda op: after[op] - before[op])
    output.table([(_spelled(op), f"{before[op]:>6,} -> {after[op]:,}") for op in changed])
    if applied:
        output.heading(f"Applied {len(applied):,} patch{'es' * (len(applied) != 1)}")
        output.table([(name, f"{count:>6,}") for name, count in result.fired.most_common()])
    if stop_after is not None:
        _section("Last patch", [(record,) for record in applied[-1:]])
    _section("Rejected", [(record,) for record in result.rejected])
    _section("Input contract", [(kind, text) for kind, texts in result.contract.as_json().items() for text in texts])
    if explain:
        output.heading(f"{explain} fired {output.count(result.fired[explain], 'time')}")
        output.table(result.explanations or [("No node is left that it could start from.",)])


def _spelled(counted_as: str) -> str:
    """The counts have `domain.Op` for keys, and people are shown `domain::Op`."""
    return "::".join(counted_as.rsplit(".", 1))


def _section(title: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        output.heading(title)
        output.table(rows, _MOST_ROWS)


def _print_verdicts(result: Result, proved: bool) -> None:
    if result.check is not None:
        color = {"same": "green", "different": "red"}.get(result.check.verdict, "yellow")
        output.say(f"Check: {result.check}", color, bold=True)
    if proved:
        proof_output.print_patches(result.records)
    if result.outcome is not None:
        _print_verification(result.outcome)


def _print_static(result: Result) -> None:
    if result.open_parts is None:
        return
    if not result.open_parts:
        kept = ", ".join(f"{result.after[op]:,} {op}" for op in ("If", "Loop") if result.after[op])
        remark = f"; control flow on data stays: {kept}" if kept else ""
        output.say(f"Static: every tensor is declared with numbers{remark}", "green", bold=True)
        return
    output.say("Not static, so nothing is written", "red", bold=True)
    rows = [f"{part}; add {part.remedy}" if part.remedy else part for part in result.open_parts]
    output.table([(row,) for row in rows], _MOST_ROWS)


def _print_verification(outcome: Outcome) -> None:
    from rewrite.driver.verification import describe_result

    color = output.VERDICTS[outcome.verdict][1]
    output.say(f"Whole model: {outcome.verdict}; {describe_result(outcome)}", color, bold=True)
    label = "note" if outcome.verdict == "refuted" else "assumes"
    output.table([(label, text) for text in outcome.assumes], _MOST_ROWS)
    output.table([("note", text) for text in outcome.notes])


def _as_json(result: Result, proved: bool, explain: str | None, written: Path | None) -> dict[str, Any]:
    from .. import json_form

    data = json_form.rewrite(result) | {"written": written and str(written)}
    # What was asked for is there even if it is empty.
    if explain:
        data.setdefault("explanations", [])
    if result.open_parts is not None:
        data["open_parts"] = [part._asdict() for part in result.open_parts]
    if proved:
        data.setdefault("proofs", json_form.patch_counts(result.records))
    return data
