"""Finding the tensors and nodes that a user means by a name, a glob, or what ONNX Runtime printed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from ..errors import UsageError
from ..solver import Scope, Site
from .solution import Solution
from .vocabulary import no_such

Item = TypeVar("Item")

_IN_AN_ERROR = re.compile(r"Name: ?'(.*?)'(?= Status Message|\s*$)|\b[Nn]ode \((.*?)\) Op \(")
_ADDED_BY_THE_RUNTIME = re.compile(r"^fused |(/\w+Fusion/?|_token_\d+)+$")
_BLOCKED_LAYOUT = re.compile(r"(.*?)(?:_bn|_mul)?_nchwc(?:_token_\d+)?")
"""A node that works in the runtime's blocked layout is named for its output."""
_FUSED_INTO_CONV = {
    "Add",
    "BatchNormalization",
    "Clip",
    "HardSigmoid",
    "Identity",
    "LeakyRelu",
    "Mul",
    "Relu",
    "Sigmoid",
    "Tanh",
}


def tensors_named(solution: Solution, pattern: str) -> list[str]:
    """Keys of `solution.tensors`, of which a node stands for its outputs. Raises UsageError if there are none.

    A pattern that matches a tensor is not read as the name of a node.
    """
    tensors = solution.tensors
    if pattern in tensors:
        return [pattern]
    spellings = {name: (name, tensor.name) for name, tensor in tensors.items()}
    if found := _matching(spellings, pattern):
        return found
    if sites := set(nodes_named(solution, pattern)):
        return [name for name, tensor in tensors.items() if tensor.producer in sites]
    plain = _quoted_name(pattern)
    if found := _matching(spellings, plain):
        return found
    if not plain and "Name:" in pattern:
        raise UsageError("the node that failed has no name; --inputs FILE.npz finds the nodes that refuse a feed")
    raise no_such("tensor", plain, dict.fromkeys([*tensors, *[site.name for _, site in _with_paths(solution.scope)]]))


def nodes_named(solution: Solution, pattern: str) -> list[Site]:
    """The nodes with this name or glob, bodies included; there may be none. One without a name has its output's.

    The name may be quoted, or stand in an error of ONNX Runtime, which renames the nodes that it fuses or inlines.
    """
    spellings = {site: (site.name, path, *_inlined_name(site)) for path, site in _with_paths(solution.scope)}
    plain = _quoted_name(pattern)
    for text in dict.fromkeys([pattern, plain, _ADDED_BY_THE_RUNTIME.sub("", plain)]):
        if found := _matching(spellings, text):
            return found
    blocked = _BLOCKED_LAYOUT.fullmatch(plain)
    return [_head_of_fusion(site) for site in spellings if blocked and blocked[1] in site.node.outputs]


def _head_of_fusion(last: Site) -> Site:
    """The convolution that has taken in the nodes after it, up to this one; otherwise this one."""
    site: Site | None = last
    while site and site.op_type in _FUSED_INTO_CONV:
        site = site.operands[0].producer
    return site if site and site.op_type == "Conv" else last


def _matching(spellings: Mapping[Item, Sequence[str]], pattern: str) -> list[Item]:
    """An exact name wins over its reading as a glob. A bracket is tried as a set of characters, then as itself."""

    def passing(test: Callable[[str], bool]) -> list[Item]:
        return [item for item, names in spellings.items() if any(map(test, names))]

    return (
        passing(lambda name: name == pattern)
        or passing(lambda name: fnmatchcase(name, pattern))
        or passing(lambda name: fnmatchcase(name, pattern.replace("[", "[[]")))
    )


def _quoted_name(text: str) -> str:
    """An error inside a body names the If or Loop first, and the node that failed last."""
    names = [in_run or at_load for in_run, at_load in _IN_AN_ERROR.findall(text)]
    return str(names[-1]) if names else text.strip().strip("'\"")


def _with_paths(scope: Scope, prefix: str = "") -> Iterator[tuple[str, Site]]:
    """The path of a node inside a body is `NODE/ATTRIBUTE/NAME`, like that of a tensor."""
    for site in scope.sites:
        yield prefix + site.name, site
        for attribute, body in (site.bodies or {}).items():
            yield from _with_paths(body, f"{prefix}{site.name}/{attribute}/")


def _inlined_name(site: Site) -> list[str]:
    """What ONNX Runtime calls a node of a function's body."""
    owner = site.scope.owner
    return [f"_inlfunc_{owner.op_type}_{site.name}"] if owner else []
