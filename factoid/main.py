"""The `factoid` command: finds the subcommand, and runs it."""

from __future__ import annotations

import gc
import os
from importlib import import_module
from typing import Any

import click

from . import failures

COMMANDS = (
    "infer",
    "check",
    "facts",
    "why",
    "prove",
    "solve",
    "cost",
    "rewrite",
    "free",
    "extract",
    "verify",
    "compare",
    "rules",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"factoid.commands.{cmd_name}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            guess = [f"infer {args[0]}"] if os.path.isfile(args[0]) else get_close_matches(args[0], COMMANDS, 1)
            ctx.fail(f"No such command {args[0]!r}." + "".join(f" Did you mean {name!r}?" for name in guess))
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--help` and `--version` print from here."""
        with failures.reported(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with failures.reported(ctx):
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="factoid", prog_name="factoid")
def cli() -> None:
    """Types, symbolic shapes and input requirements of ONNX models; rewrites with proofs.

    \b
    Example:
      factoid infer model.onnx

    \b
    Exit status: 0 done or proved, 1 conflict or refuted, 2 bad usage or any other failure, 3 undecided.
    Shell completion: eval "$(_FACTOID_COMPLETE=bash_source factoid)", or zsh_source, or fish_source.
    """


def main() -> None:
    # A command builds a large, long-lived graph of objects: frequent collections would only walk it in vain.
    gc.set_threshold(200_000, 20, 100)
    failures.heed_interrupts()
    try:
        with failures.guarded_streams():
            cli(prog_name="factoid")
    finally:
        gc.freeze()
