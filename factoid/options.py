"""The options that the subcommands share."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from . import files, output

if TYPE_CHECKING:
    from onnx import ModelProto

    from infer import Analysis
    from infer.solving import Trust

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(path_type=Path, readable=False)
"""Checked when it is opened, so that a fault is reported like any other."""


def _note_json(ctx: click.Context, parameter: click.Parameter, wanted: bool) -> bool:
    ctx.meta[output.WANTS_JSON] = wanted
    return wanted


def _load_plugins(ctx: click.Context, parameter: click.Parameter, paths: tuple[Path, ...]) -> None:
    if paths and not ctx.resilient_parsing:
        from .api.plugins import load_plugin

        for path in files.note_read(ctx, parameter, paths):
            load_plugin(path)


json_option = click.option(
    "--json", "as_json", is_flag=True, is_eager=True, callback=_note_json, help="Print the result as JSON."
)
plugin_option = click.option(
    "--plugin",
    multiple=True,
    type=FILE,
    metavar="FILE.py",
    expose_value=False,
    callback=_load_plugins,
    help="Load rules from a Python file.",
)
custom_ops_option = click.option(
    "--custom-ops",
    multiple=True,
    type=FILE,
    metavar="LIBRARY",
    callback=files.note_read,
    help="Run models with this shared library of custom operators for ONNX Runtime.",
)
feed_option = click.option(
    "--inputs",
    "feed",
    type=FILE,
    metavar="FILE.npz",
    help="State the shapes of these arrays, and list every node that refuses them.",
)
origins_option = click.option(
    "--origins", is_flag=True, help="Show where the inputs' axes are, and where positions along them are mixed."
)
origin_of_option = click.option(
    "--origin-of", multiple=True, metavar="SIZE|'INPUT[AXIS]'", help="As --origins, for this axis alone."
)
ranges_option = click.option("--ranges", is_flag=True, help="Show the bounds on the elements of tensors.")
report_option = click.option("--report", type=FILE, metavar="FILE.html", help="Write a self-contained page.")
_STATEMENT_OPTIONS = (
    click.option("--input", "inputs", multiple=True, metavar="NAME=FACT", help="Replace an input's declaration."),
    click.option("--fact", "facts", multiple=True, metavar="NAME=FACT", help="Add to what is known of any tensor."),
    click.option("--set", "sizes", multiple=True, metavar="SIZE=N", help="Fix a size: batch=1."),
    click.option("--assume", multiple=True, metavar="CONDITION", help="Restrict the sizes: 'seq <= 2048'."),
    click.option(
        "--trust",
        type=click.Choice(["inputs", "outputs", "all"], case_sensitive=False),
        default="inputs",
        help="Take the declared outputs, or all declared shapes, as facts too.",
    ),
)


@dataclass(frozen=True)
class StatementOptions:
    """What the user typed about the model."""

    inputs: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    sizes: tuple[str, ...] = ()
    assume: tuple[str, ...] = ()
    trust: Trust = "inputs"

    def arguments(self, model: ModelProto) -> dict[str, Any]:
        """The keyword arguments of `infer.analyze`."""
        graph = model.graph
        inputs = [value.name for value in graph.input]
        tensors = {*inputs, *(name for node in graph.node for name in node.output)} if self.facts else ()
        stored = {tensor.name for tensor in graph.initializer} if self.inputs else set()
        only = [name for name in inputs if name not in stored]
        sizes = [_pair("--set", part, ()) for text in self.sizes for part in re.split(r",(?=[^,()]*=)", text)]
        return {
            "inputs": _once("--input", [_pair("--input", text, inputs, only) for text in self.inputs]),
            "facts": [_range(text, tensors) or _pair("--fact", text, tensors) for text in self.facts],
            "sizes": _once("--set", sizes),
            "assume": self.assume,
            "trust": self.trust,
        }

    def refuse_files(self) -> None:
        """`--input` is one letter away from `--inputs`."""
        from infer import UsageError

        if mistaken := [text for text in self.inputs if text.endswith(".npz")]:
            raise UsageError(f"--input states a type or a shape; to run on {mistaken[0]}, write --inputs")

    def analyze(
        self, path: Path, target: Path | None = None, report: Path | None = None, feed: Path | None = None
    ) -> Analysis:
        """`target` and `report` are the files that the command will write."""
        import infer

        self.refuse_files()
        if feed:
            files.note_feed(feed)
        model, folder = files.read_model(path)
        files.check_outputs([folder], report, model_output=target)
        try:
            analysis = infer.analyze(model, data_folder=folder, feed=feed, **self.arguments(model))
            # What ranges require may be a conflict too, which must come before anything is printed or written.
            warnings = [*analysis.solution.warnings, *analysis.warnings]
        except infer.ModelError as error:
            raise infer.ModelError(f"{path}: {error}") from error
        for warning in dict.fromkeys(warnings):
            output.warn(warning)
        return analysis


def statement_options(command: F) -> F:
    """Adds the options that state facts; the command gets them as `stated`."""

    @functools.wraps(command)
    def gathered(*args: Any, **kwargs: Any) -> Any:
        return command(
            *args,
            stated=StatementOptions(**{field.name: kwargs.pop(field.name) for field in fields(StatementOptions)}),
            **kwargs,
        )

    for option in reversed(_STATEMENT_OPTIONS):
        gathered = option(gathered)
    return gathered  # type: ignore[return-value]


def paired_names(texts: Collection[str], model: ModelProto) -> dict[str, str]:
    """What `--pair` gives: another name for inputs and outputs of this model."""
    names = [value.name for value in (*model.graph.output, *model.graph.input)]
    return _once("--pair", [_pair("--pair", text, names) for text in texts])


def _pair(option: str, text: str, names: Collection[str], default: Collection[str] = ()) -> tuple[str, str]:
    """Splits `NAME=VALUE`, or `NAME:VALUE` as other tools write it. A known name may hold either sign."""
    from infer import UsageError

    cuts = [sign.span() for sign in re.finditer("==?|:", text)]
    for start, end in reversed(cuts):
        for name in (text[:start], text[:start].strip(), text[:start].strip().strip("'\"")):
            if name in names:
                return name, text[end:].strip()
    if cuts:
        start, end = next((cut for cut in cuts if text[cut[0]] == "="), cuts[-1])
        return text[:start].strip(), text[end:].strip()
    if len(default) == 1 and text.strip() not in names:
        return next(iter(default)), text
    examples = {"--set": "batch=1", "--pair": "logits=output_0"}
    example = examples.get(option, f"{min(default or names, default='x')}=float32[1,3,224,224]")
    raise UsageError(f"{option} takes a name and a value, as in {example}, not '{text}'")


def _range(text: str, names: Collection[str]) -> tuple[str, str] | None:
    """A range that is written as `infer` prints one: `0 <= ids <= 255`, or with one of the bounds."""
    from infer import UsageError
    from infer.solving import no_such

    words = [word.strip() for word in re.split("([<>]=?)", text)]
    signs = set(words[1::2])
    if not signs or any(sign in word for word in words[::2] for sign in "=:" if word not in names):
        return None
    if len(words) > 5 or signs not in ({"<="}, {">="}):
        raise UsageError(f"--fact takes a range with both its ends, as in '0 <= x <= 255', not '{text}'")
    sides = words[::2] if signs == {"<="} else words[::-2]
    if len(sides) == 2:
        is_first = sides[0] in names if sides[1] not in names else signs == {"<="}
        sides = ["-inf", *sides] if is_first else [*sides, "inf"]
    low, name, high = sides
    if name not in names:
        raise no_such("tensor", name if len(words) == 5 else words[0], names)
    return name, f"between({low}, {high})"


def _once(option: str, pairs: list[tuple[str, str]]) -> dict[str, str]:
    from infer import UsageError

    values: dict[str, str] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise UsageError(f"{option} gives '{name}' twice: as {values[name]} and as {value}")
    return values
