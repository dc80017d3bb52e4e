"""`factoid rules`."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

import click

from .. import output
from ..options import json_option, plugin_option

if TYPE_CHECKING:
    from rewrite.passes import Step


@click.command("rules")
@click.argument("names", nargs=-1)
@plugin_option
@json_option
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List the rewrite rules and passes: all of them, or those of the NAMES of rules, groups and passes.

    \b
    Example:
      factoid rules reshapes
    """
    from rewrite import Rule

    steps = _chosen(names)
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


def _chosen(names: tuple[str, ...]) -> list[Step]:
    from rewrite import registry

    if not names:
        return [*registry.registered(), registry.default_pipeline()]
    return list({step.name: step for name in names for step in registry.find(name)}.values())
