"""Looking for inputs on which the two sides of a patch differ, by making a model of each and running both."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from onnx import ModelProto, TensorProto, helper

from infer.constraints import related
from infer.dims import Cond, Condition, Dim, Expr, substitute, substitute_in, symbol, symbols_of
from infer.facts import InferenceFact
from infer.graph import called_functions, opset_versions
from infer.solving import map_symbolic, value_in

from ...ir.graph import Node, Value
from ...ir.protos import written
from ...ir.writing import state_opset
from ...replay import CustomOps, Difference, Restrictions
from ..models import verify
from ..verdict import Outcome
from .excerpts import Excerpt

_LEAST_IR_VERSION = 4
"""From this one on, an initializer need not be an input."""


def search(excerpt: Excerpt, trials: int, custom_ops: CustomOps = ()) -> Outcome | None:
    """A refutation within the model's contract, with the leaves of the excerpt as inputs."""
    patch, solution = excerpt.patch, excerpt.patch.graph.model.solution
    inputs = [leaf for leaf in excerpt.leaves if not leaf.stored]
    if any(not leaf.dtype or leaf.dims is None for leaf in inputs):
        return None
    hidden = Restrictions(solution).depends_on_data()
    # What is stated of one inner tensor may have told the solver something of any other.
    has_inner_facts = hidden or any(not tensor.is_input for tensor in solution.stated_dims)
    described = [value for value in excerpt.old_values if not value.stored] if has_inner_facts else inputs
    facts = {value.name: _known_fact(value) for value in described}
    conditions, sizes = _conditions_and_sizes(excerpt, facts.values())
    # The solver's own names for sizes cannot be written in a model.
    aliases: dict[str, Dim] = {name: symbol(f"size{at}") for at, name in enumerate(sizes)}
    olds, news = zip(*patch.replacements)
    outcome = verify(
        _model(excerpt, excerpt.old, olds, aliases, patch.graph.model.opset),
        _model(excerpt, excerpt.new, news, aliases, patch.opset or patch.graph.model.opset),
        facts={name: _with_aliases(fact, aliases) for name, fact in facts.items()},
        assume=[substitute_in(condition, aliases) for condition in conditions],
        folders=(solution.folder, solution.folder),
        trials=trials,
        custom_ops=custom_ops,
    )
    if (found := outcome.counterexample) is None:
        return None
    names = {_result(at): old.name for at, old in enumerate(olds)}
    found = replace(
        found,
        sizes={solution.names.name(name): found.sizes[str(alias)] for name, alias in aliases.items()},
        inputs={leaf.name: found.inputs[leaf.name] for leaf in inputs},
        output=_renamed(found.output, names),
        first=_renamed(found.first, names),
    )
    if 0 in found.sizes.values() and _has_unchecked_assumptions(excerpt):
        reason = "its sides differ on an empty tensor, which the model's assumptions may rule out"
        return Outcome("unknown", reason=reason, counterexample=found)
    if unchecked := set(hidden) - facts.keys():
        reason = f"its sides differ on values that what is stated of '{min(unchecked)}' may rule out"
        return Outcome("unknown", reason=reason, counterexample=found)
    return Outcome("refuted", assumes=outcome.assumes, counterexample=found, trials=outcome.trials)


def _known_fact(value: Value) -> InferenceFact:
    """With what holds of the elements: as it is stated, or in every trip of a loop."""
    fact = value.fact if isinstance(value.fact, InferenceFact) else InferenceFact()
    stated = value.graph.model.solution.stated_values.get(value.name) if value.graph.owner is None else None
    return fact if stated is None else replace(fact, value=value_in(value.graph.store, stated))


def _with_aliases(fact: InferenceFact, aliases: dict[str, Dim]) -> str:
    def change(item: Expr | Condition) -> Dim | Cond:
        return substitute(item, aliases) if isinstance(item, Expr) else substitute_in(item, aliases)

    return str(map_symbolic(fact, change))


def _assumptions(excerpt: Excerpt) -> list[Cond]:
    return [entry.condition for entry in excerpt.patch.graph.model.solution.store.log if entry.assumed]


def _conditions_and_sizes(excerpt: Excerpt, facts: Iterable[InferenceFact]) -> tuple[Sequence[Cond], list[str]]:
    """What the model says about the sizes in these facts, and all the sizes that this involves."""
    store = excerpt.patch.store
    # The solver lists some assumptions without drawing on them, so they are not among its conditions.
    assumed = map(store.view.condition, _assumptions(excerpt))
    items = [item for fact in facts for item in (*fact.shape.dims, *(fact.value.elements or ()), fact.value.fill)]
    sizes = {name for item in items if isinstance(item, Expr | Condition) for name in item.symbols}
    conditions = related([*store.conditions(), *assumed], sizes)
    return conditions, sorted(sizes.union(*map(symbols_of, conditions)))


def _has_unchecked_assumptions(excerpt: Excerpt) -> bool:
    """Whether the model assumes something that is no condition on its input sizes, which the search cannot keep to."""
    symbols = excerpt.patch.store.symbols
    return any(condition is True or not symbols.of_inputs(condition) for condition in _assumptions(excerpt))


def _result(at: int) -> str:
    return f"result {at} of the patch"


def _renamed(found: Difference | None, names: dict[str, str]) -> Difference | None:
    return found and replace(found, tensor=names.get(found.tensor, found.tensor))


def _model(
    excerpt: Excerpt, nodes: Sequence[Node], results: Sequence[Value], aliases: dict[str, Dim], opset: int
) -> ModelProto:
    """Each size has an input of its own, since a leaf may show it only inside a formula."""
    source = excerpt.patch.graph.model.source
    model = ModelProto(ir_version=max(source.ir_version, _LEAST_IR_VERSION), opset_import=source.opset_import)
    graph = model.graph
    graph.name = "patch"
    for size in aliases.values():
        graph.input.append(helper.make_tensor_value_info(f"{size} of the patch", TensorProto.BOOL, [str(size)]))
    for leaf in excerpt.leaves:
        if leaf.stored:
            leaf.stored.write(graph.initializer.add(), leaf.name)
        else:
            dims = [dim if isinstance(dim, int) else str(substitute(dim, aliases)) for dim in leaf.dims or ()]
            graph.input.append(helper.make_tensor_value_info(leaf.name, leaf.dtype, dims))
    graph.node.extend(written(nodes))
    for at, value in enumerate(results):
        graph.node.append(helper.make_node("Identity", [value.name], [_result(at)]))
        graph.output.add(name=_result(at))
    model.functions.extend(called_functions(source, graph))
    if opset != opset_versions(source.opset_import).get("", 0):
        state_opset(model, opset)
    return model
