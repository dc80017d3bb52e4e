"""`factoid rules`."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path

import click

from .. import output, proof_output
from ..options import custom_ops_option, json_option, plugin_option


@click.command("rules")
@click.argument("names", nargs=-1)
@click.option("--prove", is_flag=True, help="Prove the rules on instances with symbolic sizes.")
@click.option(
    "--instances", type=click.IntRange(0), metavar="N", help="With --prove: on how many each rule should fire."
)
@custom_ops_option
@plugin_option
@json_option
def command(
    names: tuple[str, ...], prove: bool, instances: int | None, custom_ops: tuple[Path, ...], as_json: bool
) -> None:
    """List the rewrite rules and passes: all of them, or those of the NAMES of rules, groups and passes.

    \b
    Example:
      factoid rules reshapes
      factoid rules user --plugin my_rules.py --prove

    The group `user` holds the rules of the plugins. Exit status of --prove: 0 all proved, 1 one refuted, 3 undecided.
    """
    if prove:
        click.get_current_context().exit(_prove(names, instances, custom_ops, as_json))
    if instances is not None or custom_ops:
        raise click.UsageError(f"{'--custom-ops' if custom_ops else '--instances'} only goes with --prove")
    _list(names, as_json)


def _list(names: tuple[str, ...], as_json: bool) -> None:
    from rewrite import Rule

    from ..api import rewriting

    steps = rewriting.rules(*names)
    rules = [step for step in steps if isinstance(step, Rule)]
    passes = [step for step in steps if not isinstance(step, Rule)]
    if as_json:
        output.print_json(
            {
                "rules": [{"name": rule.name, "group": rule.group, "summary": rule.summary} for rule in rules],
                "passes": [{"name": step.name, "summary": step.summary} for step in passes],
            }
        )
        return
    for group, members in groupby(rules, lambda rule: rule.group):
        output.heading(group)
        output.table((rule.name, rule.summary) for rule in members)
    if passes:
        output.heading("Passes")
        output.table((step.name, step.summary) for step in passes)


def _prove(names: tuple[str, ...], instances: int | None, custom_ops: tuple[Path, ...], as_json: bool) -> int:
    """Returns the exit status. A rule that is named, or is the user's, is shown in detail."""
    from rewrite.proof.rules import RuleProof

    from .. import json_form
    from ..api.rewriting import prove_rules, rules_to_prove

    rules = rules_to_prove(*names)
    width = max(len(rule.name) for rule in rules)
    detailed = {rule.name for rule in rules if names or rule.group == "user"}

    def show(proof: RuleProof) -> None:
        proof_output.print_rule(proof, width, in_detail=proof.rule in detailed)

    proofs = prove_rules(*rules, instances=instances, custom_ops=custom_ops, progress=None if as_json else show)
    status, color = output.VERDICTS[proofs.verdict]
    if as_json:
        output.print_json(json_form.rule_proofs(proofs))
    else:
        output.say(proofs.summary, color, bold=True)
    return status
