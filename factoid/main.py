"""The `factoid` command: finds the subcommand, and turns errors into messages and exit codes."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from . import output

COMMANDS = ("infer", "facts", "why", "prove", "solve", "rewrite", "verify", "rules")
INTERRUPTED, PIPE_CLOSED = 130, 141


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

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            # Python flushes standard output once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(PIPE_CLOSED)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            from infer import ConflictError, FactoidError

            if not isinstance(error, FactoidError):
                raise
            conflict = isinstance(error, ConflictError)
            if ctx.meta.get(output.WANTS_JSON):
                details = {key: getattr(error, key) for key in ("node", "statements", "nearest") if conflict}
                output.print_json({"conflict" if conflict else "error": {"message": str(error), **details}})
            output.error("conflict" if conflict else "error", str(error))
            ctx.exit(output.REFUTED if conflict else output.BAD_USAGE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="factoid", prog_name="factoid")
def cli() -> None:
    """Types, symbolic shapes and input requirements of ONNX models; rewrites with proofs.

    \b
    Example:
      factoid infer model.onnx

    \b
    Exit status: 0 done or proved, 1 conflict or refuted, 2 bad usage or unreadable file, 3 undecided.
    Shell completion: eval "$(_FACTOID_COMPLETE=bash_source factoid)", or zsh_source, or fish_source.
    """


def main() -> None:
    # A command builds a large, long-lived graph of objects: frequent collections would only walk it in vain.
    gc.set_threshold(200_000, 20, 100)
    try:
        cli(prog_name="factoid")
    finally:
        gc.freeze()
