"""`factoid rewrite`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from .. import output, proof_output
from ..options import FILE, Stated, check_report_path, json_option, plugin_option, report_option, statement_options

if TYPE_CHECKING:
    from rewrite import Record, Result
    from rewrite.replay import RunCheck

_MOST_ROWS = 20
_PROVE: dict[str, bool | Literal["strict"]] = {"on": True, "strict": "strict"}
_STATUS = {"same": output.DONE, "different": output.REFUTED, "undecided": output.UNDECIDED}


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
@click.option("-o", "--output", "target", type=FILE, metavar="OUT", help="Where to write; without it, only report.")
@click.option("--passes", multiple=True, metavar="NAMES", help="Run these rules, groups and passes, not all.")
@click.option("--skip", multiple=True, metavar="NAMES", help="Leave out these rules, groups and passes.")
@click.option("--stop-after", type=click.IntRange(0), metavar="N", help="Stop after N patches, to bisect.")
@click.option("--explain", metavar="RULE", help="Say why a rule does not fire at the nodes that are left.")
@click.option("--check", is_flag=True, help="Compare both models in ONNX Runtime before writing.")
@click.option(
    "--prove",
    type=click.Choice(list(_PROVE)),
    metavar="[=strict]",
    help="Prove each patch, and leave out those that are refuted; with =strict, the undecided too.",
)
@click.option("--freeze-defaults", is_flag=True, help="Make constants of the inputs that have an initializer.")
@report_option
@statement_options
@plugin_option
@json_option
def command(
    model: Path,
    target: Path | None,
    passes: tuple[str, ...],
    skip: tuple[str, ...],
    stop_after: int | None,
    explain: str | None,
    check: bool,
    prove: str | None,
    freeze_defaults: bool,
    report: Path | None,
    stated: Stated,
    as_json: bool,
) -> None:
    """Optimize a model. It keeps its inputs, outputs and opset, and stays as dynamic as it was.

    \b
    Example:
      factoid rewrite model.onnx -o optimized.onnx --check

    NAMES are separated by commas; `factoid rules` lists them. If --check finds a difference, nothing is written.
    With --prove, the exit status is 1 if a patch was refuted, and 3 if an undecided one was applied.
    """
    import infer
    import rewrite
    from infer.graph import load
    from rewrite.replay import check_rewrite, require_runtime

    check_report_path(report, model, target)
    if check:
        require_runtime()
    source = load(model)
    try:
        with _progress() as progress:
            result = rewrite.run(
                source,
                passes=_names(passes) if passes else None,
                skip=_names(skip),
                stop_after=stop_after,
                explain=explain,
                prove=_PROVE[prove] if prove else False,
                progress=progress,
                freeze_defaults=freeze_defaults,
                data_folder=model.parent,
                **stated.arguments(source),
            )
    except infer.ModelError as error:
        raise infer.ModelError(f"{model}: {error}") from error
    compared = check_rewrite(result.solution, result.model) if check else None
    status = _STATUS[compared.verdict] if compared is not None else output.DONE
    target = None if status == output.REFUTED else target
    if prove and status != output.REFUTED:
        status = proof_output.patch_status(result.records) or status
    if report:
        _write_report(report, model, result)
    for warning in (*result.warnings, *(result.save(target) if target else ())):
        output.warn(warning)
    if as_json:
        proofs = {"proofs": proof_output.patch_counts(result.records)} if prove else {}
        output.print_json(_as_json(result, compared, explain, target) | proofs)
    else:
        _print(result, compared, explain, stop_after)
        if prove:
            proof_output.print_patches(result.records)
        for written in filter(None, (target, report)):
            output.say(f"Wrote {written}")
    click.get_current_context().exit(status)


def _names(options: tuple[str, ...]) -> list[str]:
    return [name.strip() for option in options for name in option.split(",") if name.strip()]


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("inferring", total=None)
        yield lambda stage, done, total: bar.update(task, description=output.plain(stage), completed=done, total=total)


def _print(result: Result, compared: RunCheck | None, explain: str | None, stop_after: int | None) -> None:
    before, after, applied = result.before, result.after, result.applied
    output.heading(f"Nodes: {before.total():,} -> {after.total():,}")
    changed = sorted(
        (op for op in {*before, *after} if before[op] != after[op]), key=lambda op: (after[op] - before[op], op)
    )
    output.table([(op, f"{before[op]:>6,} -> {after[op]:,}") for op in changed])
    sections: dict[str, list[Any]] = {
        f"Applied {len(applied):,} patch{'es' * (len(applied) != 1)}": [
            (name, f"{count:>6,}") for name, count in result.fired.most_common()
        ],
        "Last patch": [(record,) for record in applied[-1:] if stop_after is not None],
        "Rejected": [(record,) for record in result.rejected],
        "Input contract": [(kind, text) for kind, texts in result.contract.as_json().items() for text in texts],
    }
    for index, (title, rows) in enumerate(sections.items()):
        if rows:
            output.heading(title)
            output.table(rows, _MOST_ROWS if index else None)
    if explain:
        output.heading(f"{explain} fired {output.count(result.fired[explain], 'time')}")
        output.table(result.explanations or [("No node is left that it could start from.",)])
    if compared is not None:
        color = {"same": "green", "different": "red"}.get(compared.verdict, "yellow")
        output.say(f"Check: {compared.verdict}; {compared.detail}", color, bold=True)


def _patch(record: Record) -> dict[str, Any]:
    outcome = "applied" if record.applied else f"rejected: {record.reason}"
    verdict = record.verdict and record.verdict.label
    return {"rule": record.rule, "node": record.node, "outcome": outcome, "verdict": verdict} | proof_output.evidence(
        record
    )


def _summary(result: Result) -> dict[str, Any]:
    before, after = (dict(sorted(counts.items())) for counts in (result.before, result.after))
    return {"before": before, "after": after, "patches": list(map(_patch, result.records))}


def _as_json(result: Result, compared: RunCheck | None, explain: str | None, written: Path | None) -> dict[str, Any]:
    data = _summary(result) | {"contract": result.contract.as_json(), "written": written and str(written)}
    if explain:
        data["explanations"] = [{"node": node, "reason": reason} for node, reason in result.explanations]
    if compared is not None:
        data["check"] = compared._asdict()
    return data


def _write_report(report: Path, model: Path, result: Result) -> None:
    import infer

    from ..report import write_report

    write_report(report, model.name, infer.analyze(result.model, data_folder=model.parent), _summary(result))
