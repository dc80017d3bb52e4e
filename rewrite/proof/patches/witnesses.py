"""Looking for inputs on which the two sides of a patch differ, by making a model of each and running both."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from onnx import ModelProto, TensorProto, helper

from infer.constraints import related
from infer.dims import Cond, Dim, substitute, substitute_in, symbol, symbols_of

from ...ir.graph import Node, Value
from ...replay import Counterexample, CustomOps, Difference
from ..models import verify
from ..verdict import Outcome
from .excerpts import Excerpt, written

_LEAST_IR_VERSION = 4
"""From this one on, an initializer need not be an input."""


def search(excerpt: Excerpt, trials: int, custom_ops: CustomOps = ()) -> Outcome | None:
    """A refutation within the model's contract, with the leaves of the excerpt as inputs."""
    patch, solution = excerpt.patch, excerpt.patch.graph.model.solution
    free = [leaf for leaf in excerpt.leaves if not leaf.stored]
    if any(not leaf.dtype or leaf.dims is None for leaf in free):
        return None
    # The solver lists some assumptions without drawing on them.
    assumed = [patch.store.view.condition(entry.condition) for entry in solution.store.log if entry.assumed]
    used = {name for leaf in free for dim in leaf.dims or () for name in symbols_of(dim)}
    conditions = related([*patch.store.conditions(), *assumed], used)
    sizes = sorted(used.union(*map(symbols_of, conditions)))
    plain: dict[str, Dim] = {name: symbol(f"size{at}") for at, name in enumerate(sizes)}
    olds, news = zip(*patch.replacements)
    before, after = _model(excerpt, excerpt.old, olds, plain), _model(excerpt, excerpt.new, news, plain)
    given: list[Cond] = [substitute_in(condition, plain) for condition in conditions]
    outcome = verify(before, after, assume=given, folders=(solution.folder,) * 2, trials=trials, custom_ops=custom_ops)
    if (found := outcome.counterexample) is None:
        return None
    names = {_result(at): old.name for at, old in enumerate(olds)}
    found = Counterexample(
        {solution.names.name(name): found.sizes[str(plain[name])] for name in sizes},
        {leaf.name: found.inputs[leaf.name] for leaf in free},
        found.runtime,
        _renamed(found.output, names),
        _renamed(found.first, names),
        found.failure,
    )
    unchecked = [entry for entry in solution.store.log if entry.assumed and not _about_inputs(entry.condition, excerpt)]
    if unchecked and 0 in found.sizes.values():
        reason = "its sides differ on an empty tensor, which the model's assumptions may rule out"
        return Outcome("unknown", reason=reason, counterexample=found)
    return Outcome("refuted", assumes=outcome.assumes, counterexample=found, trials=outcome.trials)


def _about_inputs(condition: Cond, excerpt: Excerpt) -> bool:
    return condition is not True and excerpt.patch.store.symbols.of_inputs(condition)


def _result(at: int) -> str:
    return f"result {at} of the patch"


def _renamed(found: Difference | None, names: dict[str, str]) -> Difference | None:
    return found and replace(found, tensor=names.get(found.tensor, found.tensor))


def _model(excerpt: Excerpt, nodes: Sequence[Node], results: Sequence[Value], plain: dict[str, Dim]) -> ModelProto:
    """Each size has an input of its own, since a leaf may show it only inside a formula."""
    source = excerpt.patch.graph.model.source
    model = ModelProto(ir_version=max(source.ir_version, _LEAST_IR_VERSION), opset_import=source.opset_import)
    model.functions.extend(source.functions)
    graph = model.graph
    graph.name = "patch"
    for size in plain.values():
        graph.input.append(helper.make_tensor_value_info(f"{size} of the patch", TensorProto.BOOL, [str(size)]))
    for leaf in excerpt.leaves:
        if leaf.stored:
            leaf.stored.write(graph.initializer.add(), leaf.name)
        else:
            dims = [dim if isinstance(dim, int) else str(substitute(dim, plain)) for dim in leaf.dims or ()]
            graph.input.append(helper.make_tensor_value_info(leaf.name, leaf.dtype, dims))
    graph.node.extend(written(nodes))
    for at, value in enumerate(results):
        graph.node.append(helper.make_node("Identity", [value.name], [_result(at)]))
        graph.output.add(name=_result(at))
    return model
