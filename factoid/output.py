"""Printing. Text from a model or a user is shown as it is, with control characters escaped."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import click

DONE, REFUTED, BAD_USAGE, UNDECIDED = range(4)
VERDICTS = {
    **dict.fromkeys(("proved", "solved"), (DONE, "green")),
    **dict.fromkeys(("refuted", "impossible"), (REFUTED, "red")),
    "unknown": (UNDECIDED, "yellow"),
}
"""The exit status and the colour of each."""

WANTS_JSON = "factoid.json"

_WIDEST_COLUMN = 64


def plain(text: object) -> str:
    """On one line, and with nothing that a terminal would act on."""
    line = str(text)
    return line if line.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def _echo(line: str, err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    line = line.encode(encoding, "backslashreplace").decode(encoding)
    try:
        click.echo(line, err=err, color=False if os.environ.get("NO_COLOR") else None)
    except OSError as failure:
        # A command must deliver its results, but it can do without its messages.
        if not err or isinstance(failure, BrokenPipeError):
            raise OSError(failure.errno, failure.strerror, "standard output") from None


def say(text: object = "", color: str | None = None, bold: bool = False) -> None:
    """One line of a result."""
    _echo(click.style(plain(text), fg=color, bold=bold) if color or bold else plain(text))


def heading(text: str) -> None:
    say(text, bold=True)


def table(rows: Iterable[Sequence[object]], most: int | None = None, indent: str = "  ") -> None:
    """Aligned columns. Rows past `most` are only counted."""
    cells = [[plain(cell) for cell in row] for row in rows]
    shown = cells if most is None or len(cells) <= most + 1 else cells[:most]
    widths = [
        max([len(row[column]) for row in shown if column < len(row) - 1 and len(row[column]) <= _WIDEST_COLUMN] or [0])
        for column in range(max(map(len, shown), default=0))
    ]
    lines = [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in shown]
    if len(shown) < len(cells):
        lines.append(f"{indent}... and {len(cells) - len(shown)} more")
    if lines:
        _echo("\n".join(lines))


def print_json(data: object) -> None:
    _echo(json.dumps(data, indent=2 if sys.stdout.isatty() else None, allow_nan=False))


def warn(text: object) -> None:
    _echo(f"{click.style('warning:', fg='yellow', bold=True)} {plain(text)}", err=True)


def error(label: str, message: str) -> None:
    _echo(click.style(f"{label}: ", fg="red", bold=True) + "\n".join(map(plain, message.split("\n"))), err=True)


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None] | None]:
    """A callback that draws a bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("inferring", total=None)
        yield lambda stage, done, total: bar.update(task, description=plain(stage), completed=done, total=total)


def assignments(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={size}" for name, size in sizes.items())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
