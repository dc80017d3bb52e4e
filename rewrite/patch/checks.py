"""What a patch must pass before it is committed. None of this changes the graph."""

from __future__ import annotations

from collections.abc import Iterable

from infer import ConflictError
from infer.dims import Cond, Dim, eq
from infer.graph import is_constant
from infer.solving import State, Tensor, has_rule, unify_states

from ..errors import Rejected, Skipped
from ..ir.graph import Graph, Node, Value
from ..match.patterns import input_orders
from ..operators import may_be_random
from .patch import Patch, upstream


def check(patch: Patch) -> None:
    """Raises Skipped if the patch is of no use here, and Rejected if it would be wrong."""
    _check_wiring(patch)
    if (patch.nodes or patch.rule.must_shrink) and not patch.rule.required:
        _check_gain(patch)
    if patch.rule.required:
        # Such a patch does what the old nodes did, so what it requires they did too, known to the solver or not.
        if patch.trial and patch.trial.adds_assumptions():
            raise Rejected("the facts of the new nodes rest on an assumption that the contract does not list")
    elif patch.trial and (demand := next(patch.trial.demands(), None)):
        raise Rejected(f"the new nodes need {demand}, which the model does not")
    for old, new in patch.replacements:
        if patch.expands or (patch.rule.required and old.tensor.fixed_shape is None):
            _check_no_conflict(patch, old, new)
        elif not (patch.inlined or same_by_construction(old, new)):
            _check_facts(patch, old, new)


def check_conversion(patch: Patch) -> None:
    """For new nodes that are the root's, in the words of another opset. They are needed where facts are not known."""
    _check_wiring(patch)
    for old, new in patch.replacements:
        _check_no_conflict(patch, old, new)
    if patch.trial and patch.trial.adds_assumptions():
        # The contract does not list what these facts rest on. The replaced values hand on their own.
        for value in [value for node in patch.nodes for value in node.outputs]:
            value.tensor = Tensor(value.name, patch.graph.engine, None, State(value.dtype))


def _check_wiring(patch: Patch) -> None:
    graph, replaced = patch.graph, [old for old, _ in patch.replacements]
    for old, new in patch.replacements:
        # Constants are shared by all graphs, so what is known inside one subgraph is no ground for changing one.
        exchanges_constants = old.is_constant and new.is_constant and graph.owner is None
        if not exchanges_constants and (old.node is None or old.graph is not graph or not old.node.live):
            raise Rejected(f"'{old.name}' is not made by a node of this graph, so it cannot be replaced")
    for tap in patch.taps:
        if not tap.graph.encloses(graph) or (tap.node is not None and not tap.node.live):
            raise Rejected(f"'{tap.name}' is not visible here")
        if tap in replaced:
            raise Rejected(f"it would make a cycle: the replacement reads '{tap.name}', which it replaces")
        targets = replaced if tap.graph is graph else patch.root.seen_from(tap.graph).outputs
        if tap.node is not None and depends_on(tap, targets):
            raise Rejected(f"it would make a cycle: '{tap.name}' depends on what is replaced")


def depends_on(value: Value, sources: Iterable[Value]) -> bool:
    """Whether a value is computed from any of the sources. Positions keep the search to the nodes between them."""
    wanted, graph = set(sources), value.graph
    start = min(source.position_in(graph) for source in wanted)
    seen, stack = {value}, [value]
    while stack:
        value = stack.pop()
        if value in wanted:
            return True
        if value.node is not None and value.position_in(graph) >= start:
            fresh = [earlier for earlier in value.node.reads() if earlier not in seen]
            seen.update(fresh)
            stack += fresh
    return False


def _check_gain(patch: Patch) -> None:
    """Arithmetic on constants is free, as it is folded next; but only if they can be read."""
    folded: set[Node] = set()
    for node in patch.nodes:
        if node.operands and all(value.stored or value.node in folded for value in node.operands):
            folded.add(node)
            for value in node.operands:
                if value.stored and not value.stored.available:
                    raise Skipped(f"the data of '{value.name}' is in a file that is not there")
    # A replacement itself always counts: were it foldable, what it replaces would have been folded.
    added = len(patch.nodes) - len(folded.difference(new.node for _, new in patch.replacements))
    if patch.rule.must_shrink and added >= len(patch.removed):
        raise Skipped("it would not make the graph smaller")
    if added and not patch.rule.shared:
        matched = set(patch.matched)
        reused = upstream([tap for tap in patch.taps if tap.node in matched], lambda value: value.node in matched)
        for node in patch.matched:
            if node not in reused and node not in patch.removed:
                raise Skipped(f"{node} has users outside the match, so its work would be done twice")


def _check_facts(patch: Patch, old: Value, new: Value) -> None:
    """Each part is proved equal. Unifying the two facts would let a patch assume its own correctness."""
    model, before, after = patch.graph.model, old.tensor.current(), new.tensor.current()
    # A size that depends on data, as NonZero's does, is settled by computing the node on constants.
    computed = new.is_constant and old.node is not None and all(value.stored for value in old.node.operands)

    def agree(a: Dim, b: Dim) -> bool:
        return a == b or (computed and not patch.store.symbols.of_inputs(a)) or patch.store.implies(eq(a, b))

    same_type = before.dtype == after.dtype != 0
    if before.dims is None or after.dims is None or len(before.dims) != len(after.dims):
        same_shape = False
    else:
        same_shape = all(map(agree, before.dims, after.dims))
    if same_type and same_shape and not _elements_differ(before, after):
        return
    reason = f"'{old.name}' is {model.show(old.fact)}, but its replacement is {model.show(new.fact)}"
    for node in patch.nodes:
        if after.dims is None and node.domain and not has_rule(node.domain, node.op_type):
            raise Rejected(f"{reason}; there is no operator rule for {node.operator}")
    raise Rejected(reason)


def _check_no_conflict(patch: Patch, old: Value, new: Value) -> None:
    """Copies of a body, and the items of a sequence, have sizes for which the solver had only made-up ones."""
    equations: list[Cond] = []
    before, after = old.tensor.current(), new.tensor.current()
    try:
        unify_states(before._replace(elements=None), after._replace(elements=None), equations)
    except ConflictError:
        equations.append(False)
    if False in map(patch.store.decide, equations) or _elements_differ(before, after):
        show = patch.graph.model.show
        raise Rejected(f"'{old.name}' is {show(old.fact)}, but its replacement is {show(new.fact)}")


def _elements_differ(before: State, after: State) -> bool:
    """Floats may round differently, so only integers and bools are compared."""
    if not before.elements or not after.elements or before.elements == after.elements:
        return False
    pairs = zip(before.elements, after.elements)
    return any(type(a) in (int, bool) and is_constant(b) and a != b for a, b in pairs)


def same_by_construction(old: Value, new: Value) -> bool:
    """Such values agree even where no fact describes them."""
    if old.node is None:
        return False
    if old.made_by("Identity") and old.node.inputs == [new]:
        return True
    return new.node is not None and old.index == new.index and same_computation(old.node, new.node)


def same_computation(a: Node, b: Node) -> bool:
    """Whether two nodes apply one pure operator, with the same attributes, to the same values."""
    if a.op_type != b.op_type or a.domain != b.domain or len(a.outputs) != len(b.outputs):
        return False
    if b.inputs not in input_orders(a):
        return False
    if [not value.name for value in a.outputs] != [not value.name for value in b.outputs]:
        return False
    return is_pure(a) and attribute_bytes(a) == attribute_bytes(b)


def attribute_bytes(node: Node) -> frozenset[bytes]:
    """Its serialized attributes, but for those that only repeat a default."""
    defaults = node.schema.defaults if node.attributes else {}
    return frozenset(
        attribute.SerializeToString()
        for attribute in node.attributes
        if attribute.name not in defaults or repr(node.attr(attribute.name)) != repr(defaults[attribute.name])
    )


def is_pure(node: Node) -> bool:
    """Whether it is known to give equal outputs for equal inputs."""
    is_standard = node.domain in ("", "ai.onnx.ml") and node.schema.exists
    return is_standard and not may_be_random(node.op_type) and not node.bodies


def can_be_output(value: Value, graph: Graph) -> bool:
    """Whether a value can take the name of one of the graph's outputs, with no Identity in between."""
    is_free = value.node is not None and value.graph is graph and graph not in value.exits and not value.is_pinned
    return value.is_constant or is_free
