"""`factoid infer`."""

from __future__ import annotations

from pathlib import Path

import click

from .. import output
from ..options import FILE, StatementOptions, feed_option, json_option, plugin_option, report_option, statement_options


@click.command("infer")
@click.argument("model", type=FILE)
@click.option("-o", "--output", "target", type=FILE, metavar="OUT", help="Write the model with all inferred shapes.")
@report_option
@statement_options
@feed_option
@plugin_option
@json_option
def command(
    model: Path, target: Path | None, report: Path | None, stated: StatementOptions, feed: Path | None, as_json: bool
) -> None:
    """Infer every tensor's type and shape, and the input sizes that the model accepts.

    \b
    Example:
      factoid infer model.onnx --set batch=1 -o annotated.onnx
    """
    from .. import json_form, summary

    analysis = stated.analyze(model, target, report, feed)
    if report:
        from ..api.reports import write_report

        write_report(analysis, report, model.name)
    if target:
        for warning in analysis.save(target):
            output.warn(warning)
    if as_json:
        output.print_json(json_form.analysis(analysis))
    else:
        summary.print_analysis(analysis)
        for written in filter(None, (target, report)):
            output.say(f"Wrote {written}")
