"""`factoid rules`."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

import click

from .. import output, proof_output
from ..options import json_option, plugin_option

if TYPE_CHECKING:
    from rewrite.driver.registry import Step

_FEW_RULES, _LIBRARY_INSTANCES = 12, 40
"""Of more built-in rules than a few, each gets fewer instances."""


@click.command("rules")
@click.argument("names", nargs=-1)
@click.option("--prove", is_flag=True, help="Prove the rules on instances with symbolic sizes.")
@click.option(
    "--instances", type=click.IntRange(0), metavar="N", help="With --prove: on how many each rule should fire."
)
@plugin_option
@json_option
def command(names: tuple[str, ...], prove: bool, instances: int | None, as_json: bool) -> None:
    """List the rewrite rules and passes: all of them, or those of the NAMES of rules, groups and passes.

    \b
    Example:
      factoid rules reshapes
      factoid rules user --plugin my_rules.py --prove

    The group `user` holds the rules of the plugins. Exit status of --prove: 0 all proved, 1 one refuted, 3 undecided.
    """
    from rewrite import Rule

    steps = _chosen(names)
    rules = [step for step in steps if isinstance(step, Rule)]
    passes = [step for step in steps if not isinstance(step, Rule)]
    if instances is not None and not prove:
        raise click.UsageError("--instances only goes with --prove")
    if prove:
        click.get_current_context().exit(_prove(steps, instances, as_json, in_detail=bool(names)))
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


def _prove(steps: list[Step], instances: int | None, as_json: bool, in_detail: bool) -> int:
    from rewrite import PassManager, Rule
    from rewrite.proof.rules import INSTANCES, prove_rule

    inner = [inner for step in steps for inner in (step.walk() if isinstance(step, PassManager) else [step])]
    rules = list(dict.fromkeys(step for step in inner if isinstance(step, Rule)))
    if not rules:
        raise click.UsageError("only rules can be proved, and a pass that sees the whole model is none")
    proofs = []
    for rule in rules:
        singled_out = in_detail or rule.group == "user"
        usual = INSTANCES if rule.group == "user" or len(rules) <= _FEW_RULES else _LIBRARY_INSTANCES
        proofs.append(prove_rule(rule, usual if instances is None else instances))
        if not as_json:
            width = max(len(rule.name) for rule in rules)
            proof_output.print_rule(proofs[-1], width, singled_out)
    if as_json:
        output.print_json(proof_output.rules_as_json(proofs))
    else:
        proof_output.print_rule_totals(proofs)
    return output.VERDICTS[proof_output.worst(proof.verdict for proof in proofs)][0]


def _chosen(names: tuple[str, ...]) -> list[Step]:
    from rewrite.driver import registry

    if not names:
        return [*registry.registered(), registry.default_pipeline()]
    return list({step.name: step for name in names for step in registry.find(name)}.values())
