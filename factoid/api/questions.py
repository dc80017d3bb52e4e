"""The commands that analyse a model, as functions.

Each takes a model or a path with the statements of `analyze`, or an `Analysis`, which saves solving the model again.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from os import PathLike
from typing import TypeAlias, TypedDict, Unpack

from onnx import ModelProto

from infer import Analysis, InferenceFact, UsageError, analyze
from infer import infer_shapes as annotate
from infer.dims import Cond, Dim
from infer.explain import Step
from infer.facts import Fact
from infer.graph import ModelLike
from infer.queries import Proof, Sizes
from infer.solving import FactLike, FeedSource, Trust

__all__ = ["facts", "infer", "infer_shapes", "prove", "solve", "why"]

Analyzable: TypeAlias = Analysis | ModelLike


class Statements(TypedDict, total=False):
    """The keyword arguments of `analyze`."""

    inputs: Mapping[str, FactLike] | None
    facts: Mapping[str, FactLike] | Iterable[tuple[str, FactLike]] | None
    sizes: Mapping[str, Dim | str] | None
    assume: Iterable[Cond | str] | Cond | str
    trust: Trust
    data_folder: str | PathLike[str] | None
    feed: FeedSource | None


def infer(model: Analyzable, **statements: Unpack[Statements]) -> Analysis:
    """Every tensor's type and shape, and the input sizes that the model accepts. Takes the arguments of `analyze`."""
    if not isinstance(model, Analysis):
        return analyze(model, **statements)
    if statements:
        raise UsageError(f"an analysis is complete; give '{min(statements)}' with the model or its path")
    return model


def infer_shapes(
    model: ModelLike,
    check_type: bool = False,
    strict_mode: bool = False,
    data_prop: bool = False,
) -> ModelProto:
    """A copy of the model with every inferred type and shape, called as `onnx.shape_inference.infer_shapes` is.

    A model that cannot run raises ConflictError under `strict_mode` or `check_type`; otherwise it comes back as it was,
    with a warning. External data stays in its files; `infer(path).save(target)` takes it along.
    """
    return annotate(model, check_type, strict_mode, data_prop)


def facts(
    model: Analyzable,
    *patterns: str,
    op_types: Collection[str] = (),
    symbols: Collection[str] = (),
    unknown: bool = False,
    **statements: Unpack[Statements],
) -> dict[str, Fact]:
    """The facts of the tensors that have one of the names or match one of the globs, and that pass each filter given.

    A node's name, also as ONNX Runtime prints it, stands for its outputs. The filters: made by one of `op_types`;
    with one of `symbols` in a dim; not fully known.
    """
    analysis = infer(model, **statements)
    names = analysis.find(*patterns, op_types=_listed(op_types), symbols=_listed(symbols), unknown=unknown)
    return {name: analysis.fact(name) for name in names}


def why(
    model: Analyzable,
    subject: str,
    *,
    origins: bool | str | Iterable[str] = False,
    ranges: bool = False,
    **statements: Unpack[Statements],
) -> list[Step]:
    """The chain behind a dim (`logits[1]`), a tensor's dims, a node, a requirement, or those on a size.

    With `origins`, it is that of the nodes at which input axes moved or were mixed: all axes, or those named.
    With `ranges`, or for a claim about values such as `ids <= 255`, it is that behind the bounds on the elements.
    It answers also if the model refuses the `feed`: the chain of a node that does ends in what that node needs.
    """
    from infer.explain.refusals import RefusedFeed

    try:
        return infer(model, **statements).why(subject, origins=origins, ranges=ranges)
    except RefusedFeed as refused:
        if origins or ranges:
            return Analysis(refused.free).why(subject, origins=origins, ranges=ranges)
        return refused.why(subject)


def prove(model: Analyzable, claim: Cond | str, **statements: Unpack[Statements]) -> Proof:
    """Whether a claim such as `logits[1] == seq` holds in every successful run that meets the assumptions."""
    return infer(model, **statements).prove(claim)


def solve(
    model: Analyzable,
    *conditions: Cond | str,
    nearest: Mapping[str, int] | str | Iterable[str] | None = None,
    largest: bool = False,
    profile: bool = False,
    **statements: Unpack[Statements],
) -> Sizes:
    """Valid input sizes that meet the conditions: the smallest, the largest, or the nearest to those given.

    `nearest` may also be text: `height=700,width=500`, or `700x500` for the last free axes of the first input.
    With `profile`, the answer has min, opt and max shapes for TensorRT, and `nearest` says where opt should be.
    """
    analysis = infer(model, **statements)
    if nearest is not None and not isinstance(nearest, Mapping):
        texts = [nearest] if isinstance(nearest, str) else nearest
        nearest = dict(pair for text in texts for pair in _parse_nearest(analysis, text))
    return analysis.solve(*conditions, nearest=nearest, largest=largest, profile=profile)


def _listed(names: Collection[str]) -> list[str]:
    """One string may hold several names, separated by commas."""
    texts = [names] if isinstance(names, str) else names
    return [word.strip() for text in texts for word in text.split(",") if word.strip()]


def _parse_nearest(analysis: Analysis, text: str) -> list[tuple[str, int]]:
    if "=" not in text:
        return _sizes_of_first_input(analysis, text)
    pairs = [part.rpartition("=") for part in re.split(r"(?<=\d)\s*[,\s]\s*(?=[^=]*=)", text.strip())]
    if not all(name.strip() and size.strip().isdecimal() for name, _, size in pairs):
        raise UsageError(f"--nearest takes whole numbers, as in height=700,width=500, not '{text}'")
    return [(name.strip(), int(size)) for name, _, size in pairs]


def _sizes_of_first_input(analysis: Analysis, text: str) -> list[tuple[str, int]]:
    dims = InferenceFact.parse(text).shape.dims
    fact = analysis.fact(analysis.inputs[0]) if analysis.inputs else None
    shape = (fact.dims or ()) if isinstance(fact, InferenceFact) else ()
    # In a channels-last image, the last axes that are free are not the last axes.
    free = [axis for axis, dim in enumerate(shape) if not isinstance(dim, int)]
    axes = range(len(shape)) if len(dims) == len(shape) else free[len(free) - len(dims) :]
    if not dims or len(axes) != len(dims):
        raise UsageError(f"'{text}' does not fit the first input, {fact}; name the sizes, as in height=700,width=500")
    return [(f"{analysis.inputs[0]}[{axis}]", dim) for axis, dim in zip(axes, dims) if isinstance(dim, int)]
