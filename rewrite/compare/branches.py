"""Putting the branches that a run takes into the main graph, where their tensors can be traced."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy

from onnx import GraphProto, ModelProto, NodeProto, helper

from infer.graph import graphs_in

from ..replay import Program
from ..replay.runtimes import Feeds


def with_branches_taken(
    program: Program, model: ModelProto, feeds: Feeds, load: Callable[[ModelProto], Program]
) -> Program:
    """A program that does on these inputs what `program`, that of `model`, does. Raises Failure or Unavailable."""
    while conditions := list(dict.fromkeys(node.input[0] for node in model.graph.node if _is_if(node))):
        truths = program.summaries(feeds, bool, conditions)
        model = deepcopy(model)
        graph = model.graph
        nodes, has_changed = [], False
        for node in graph.node:
            wanted = _is_if(node) and ("then_branch" if truths[node.input[0]] else "else_branch")
            branch = next((attribute.g for attribute in node.attribute if attribute.name == wanted), None)
            if branch is None or _clashes(branch, node, graph):
                nodes.append(deepcopy(node))
                continue
            has_changed = True
            graph.initializer.extend(branch.initializer)
            graph.sparse_initializer.extend(branch.sparse_initializer)
            nodes += map(deepcopy, branch.node)
            ends = [(inner.name, outer) for inner, outer in zip(branch.output, node.output) if inner.name != outer]
            nodes += [helper.make_node("Identity", [inner], [outer], node.name) for inner, outer in ends if outer]
        if not has_changed:
            break
        del graph.node[:]
        graph.node.extend(nodes)
        program = load(model)
    return program


def _is_if(node: NodeProto) -> bool:
    return node.op_type == "If" and node.domain in ("", "ai.onnx")


def _clashes(branch: GraphProto, owner: NodeProto, graph: GraphProto) -> bool:
    """Whether a name that is local to the branch has another meaning outside of it."""
    others = [body for node in graph.node if node is not owner for body in graphs_in(node)]
    outside = set().union(*map(_defined, [graph, *others]))
    # A branch may call its result what the If calls it.
    outside -= {outer for inner, outer in zip(branch.output, owner.output) if inner.name == outer}
    return not outside.isdisjoint(_defined(branch))


def _defined(graph: GraphProto) -> set[str]:
    given = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
    return given | {name for node in graph.node for name in node.output if name}
