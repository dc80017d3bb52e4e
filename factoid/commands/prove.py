"""`factoid prove`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from .. import output
from ..options import FILE, StatementOptions, feed_option, json_option, plugin_option, statement_options


@click.command("prove")
@click.argument("model", type=FILE)
@click.argument("claim")
@statement_options
@feed_option
@plugin_option
@json_option
def command(model: Path, claim: str, stated: StatementOptions, feed: Path | None, as_json: bool) -> None:
    """Prove a claim about sizes, or refute it with sizes that break it.

    A claim may name macs, peak_bytes and weight_bytes, which `factoid cost` shows.

    \b
    Example:
      factoid prove model.onnx 'logits[1] == seq'
      factoid prove model.onnx 'macs <= 5e9' --set batch=1 --assume 'seq <= 128'
    """
    from .. import json_form, summary

    analysis = stated.analyze(model, feed=feed)
    proof = analysis.prove(claim)
    status, color = output.VERDICTS[proof.verdict]
    if as_json:
        output.print_json({**asdict(proof), "assumes": json_form.assumptions(analysis)})
    elif proof.verdict == "refuted":
        output.say(f"refuted{' at ' if proof.sizes else ''}{output.assignments(proof.sizes)}", color)
        output.table([(name, "=", value) for name, value in proof.values.items()])
    else:
        output.say(f"{proof.verdict}: {proof.reason or claim.strip() + ' in every successful run'}", color)
        if proof.verdict == "proved":
            summary.print_assumptions(analysis)
    click.get_current_context().exit(status)
