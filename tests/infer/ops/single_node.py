"""One node, with a symbol for every input dim, held against real runs at and around one valid set of sizes."""

import re

import pytest

import infer
from tests.oracle import check, parse


def _declared(spec):
    """`"int64[2,3] x, [4] y"` as (type, sizes, name); the type is float unless it is named."""
    found = re.findall(r"(\w*)\[([\d,]*)\] (\w+)", spec)
    return [(dtype or "float", [int(size) for size in sizes.split(",") if size], name) for dtype, sizes, name in found]


def _model(inputs, body, constants, symbolic):
    def one(dtype, sizes, name):
        dims = [f"{name}{axis}" if symbolic else str(size) for axis, size in enumerate(sizes)]
        return f"{dtype}[{','.join(dims)}] {name}".replace("[]", "")

    stored = f"<{constants}>" if constants else ""
    return f"g({', '.join(one(*entry) for entry in inputs)}) => () {stored} {{ {body} }}"


def _around(base, least):
    """The point itself, then with one size changed, then with all sizes of one value changed together."""
    groups = [[name] for name in base] + [[n for n in base if base[n] == size] for size in sorted(set(base.values()))]
    points = [base]
    for group in groups:
        size = base[group[0]]
        points += [base | dict.fromkeys(group, new) for new in (0, 1, size - 1, size + 1, 2 * size) if new >= least]
    return list({tuple(point.values()): point for point in points}.values())


def check_node(inputs, body, constants="", *, least=0, exact=True, **options):
    """Returns the analysis with symbolic sizes. `least` keeps out the small sizes at which the runtime crashes."""
    inputs = _declared(inputs)
    base = {f"{name}{axis}": size for _, sizes, name in inputs for axis, size in enumerate(sizes)}
    check(_model(inputs, body, constants, False), sizes=[{}], **options)
    return check(_model(inputs, body, constants, True), sizes=_around(base, least), exact=exact, **options)


def shapes(text, *names, opset=21, **statements):
    """The named facts of a model, as text."""
    analysis = infer.analyze(parse(text, opset), **statements)
    assert not analysis.warnings
    return [str(analysis.fact(name)) for name in names]


def refused(text, error, match, opset=21):
    with pytest.raises(error, match=match):
        infer.analyze(parse(text, opset))
