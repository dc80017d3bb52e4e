"""`factoid check`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import files, output
from ..options import FILE, StatementOptions, json_option, plugin_option, statement_options

if TYPE_CHECKING:
    from infer.checking import CheckResult, Diagnosis

_VERDICTS = {
    "passed": (output.DONE, "green"),
    "failed": (output.REFUTED, "red"),
    "unknown": (output.UNDECIDED, "yellow"),
}
_MOST_OF_A_CODE = 5
_MOST_NOTES = 8


@click.command("check")
@click.argument("model", type=FILE)
@click.option("--forbid", multiple=True, metavar="OP,...", help="Operators that the model may not use, or globs.")
@click.option("--accept", multiple=True, metavar="CODE[:SUBJECT]", help="Findings that do not fail the check.")
@click.option("--batch", metavar="SIZE|'INPUT[AXIS]'", help="The batch, if neither its name nor its place tells.")
@statement_options
@plugin_option
@json_option
def command(
    model: Path,
    forbid: tuple[str, ...],
    accept: tuple[str, ...],
    batch: str | None,
    stated: StatementOptions,
    as_json: bool,
) -> None:
    """Check an export: frozen sizes, mixed samples, false declarations, a range of sizes.

    \b
    Example:
      factoid check model.onnx --assume '1 <= batch <= 32 and seq <= 2048' --forbid NonZero,Loop

    Every size that --set and --assume allow must run.
    """
    from infer import ModelError

    from ..api.checking import check

    stated.refuse_files()
    source, folder = files.read_model(model)
    arguments = stated.arguments(source)
    try:
        result = check(source, forbid=forbid, accept=accept, batch=batch, path=model, data_folder=folder, **arguments)
    except ModelError as error:
        raise ModelError(f"{model}: {error}") from error
    for warning in result.warnings:
        output.warn(warning)
    if as_json:
        output.print_json(result.as_json())
    else:
        _print_result(result)
    click.get_current_context().exit(_VERDICTS[result.verdict][0])


def _print_result(result: CheckResult) -> None:
    reported = result.findings + result.undecided
    for code in dict.fromkeys(finding.code for finding in reported):
        _print_findings([finding for finding in reported if finding.code == code])
    if result.notes:
        output.heading("Notes")
        output.table([(note.message,) for note in result.notes], _MOST_NOTES)
    counts = {"finding": result.findings, "open question": result.undecided, "accepted finding": result.accepted}
    parts = [output.count(len(items), noun) for noun, items in counts.items() if items]
    summary = "; ".join([*(result.passed if result else []), *parts])
    output.say(f"{result.verdict}: {summary}", _VERDICTS[result.verdict][1])


def _print_findings(findings: Sequence[Diagnosis]) -> None:
    """A remedy that several share follows the last of them."""
    shown = findings[:_MOST_OF_A_CODE]
    for finding, following in zip(shown, [*shown[1:], None]):
        output.heading(f"{finding.code}:{finding.subject}")
        for clause in finding.message.split("; "):
            output.say(f"  {clause}")
        if following is None and len(findings) > len(shown):
            output.say(f"... and {len(findings) - len(shown):,} more of this kind, listed by --json")
        if finding.remedy and (following is None or following.remedy != finding.remedy):
            output.say(f"  remedy: {finding.remedy}")
