"""Matching patterns with several outputs, which no walk back from one value can find."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple, TypeAlias

from infer import UsageError

from ..ir.graph import Node, Value
from ..wording import counted
from .matching import Captures, Descent, Mismatch
from .mismatches import list_mismatches
from .patterns import Call, Pattern, input_orders, source_patterns

MAX_STEPS = 10_000

_Candidates: TypeAlias = dict[object, list[Value]]
"""The values that each pattern node may still stand for, by its key."""


class _Link(NamedTuple):
    """`part` is the input of `call` at this position."""

    call: Call
    position: int
    part: Pattern


class GraphMatcher:
    """Finds the `outputs` around an `anchor`, which is the node that makes the first of them.

    Each pattern node has a list of candidate values, or none yet while no connection has reached it. Candidates
    spread and narrow along connections, both ways, until nothing changes. Different outputs are different values.
    """

    def __init__(self, outputs: Pattern | Sequence[Pattern], anchor: Node, max_steps: int = MAX_STEPS) -> None:
        if not isinstance(anchor, Node):
            raise UsageError(f"the anchor is a node, such as one of `graph.find('MatMul')`, not {anchor!r}")
        self.outputs, self.anchor, self.graph = source_patterns(outputs), anchor, anchor.graph
        self.failure: Mismatch | None = None
        """The obstacle that the search met last."""
        self.exhausted = False
        """Whether the step limit cut the search short."""
        self._steps = max_steps
        self._patterns: dict[object, Pattern] = {}
        self._links: dict[object, list[_Link]] = {}
        for pattern in self.outputs:
            self._connect(pattern)
        self._forced: dict[object, Value] = {}
        self._candidates: _Candidates = {}
        self._restrict(self._candidates, self.outputs[0], [value for value in anchor.outputs if value.name])
        self._steps_for_search = self._steps
        """Each question starts with as many steps as the first narrowing left."""

    def __repr__(self) -> str:
        return f"<GraphMatcher of {counted(len(self.outputs), 'pattern')} at {self.anchor}>"

    def _connect(self, pattern: Pattern) -> None:
        self._patterns.setdefault(pattern.key, pattern)
        links = self._links.setdefault(pattern.key, [])
        if not isinstance(pattern, Call):
            return
        for index, part in enumerate(pattern.inputs):
            if part is not None and not part.optional and (link := _Link(pattern, index, part)) not in links:
                self._connect(part)
                links.append(link)
                self._links[part.key].append(link)

    def candidates(self, pattern: Pattern) -> list[Value] | None:
        """The values that a pattern node may still stand for. None if no connection from the anchor reaches it."""
        return self._candidates.get(pattern.key)

    def undetermined(self) -> list[Pattern]:
        """The pattern nodes that have more than one candidate left, or that nothing has reached."""
        return [p for key, p in self._patterns.items() if key not in self._candidates or len(self._candidates[key]) > 1]

    def force(self, pattern: Pattern, value: Value | None = None) -> bool:
        """Picks `value`, by default the first candidate. If that leaves no match, nothing changes: False."""
        if value is None:
            options = self.candidates(pattern)
            if not options:
                raise UsageError(f"{pattern} has no candidate to pick")
            value = options[0]
        if pattern.key not in self._patterns:
            raise UsageError(f"{pattern} is not a part of the patterns that can be forced")
        self._refill()
        trial = dict(self._candidates)
        if not self._restrict(trial, pattern, [value]):
            return False
        self._candidates, self._forced[pattern.key] = trial, value
        return True

    def mismatches(self) -> list[Mismatch]:
        """All that does not fit, in the reading that comes nearest to a match. Empty if there is a match."""
        if next(self.matches(), None) is not None:
            return []
        last = [self.failure] if self.failure else []
        return last if self.exhausted else list_mismatches(self.outputs, self.anchor, self._forced) or last

    def matches(self) -> Iterator[Captures]:
        """The captured values of each match, by name and by pattern. Backtracks over what stays undetermined."""
        self._refill()
        stack = [self._candidates] if all(self._candidates.values()) else []
        while stack and self._step():
            candidates = stack.pop()
            if unreached := [pattern for pattern in self.outputs if pattern.key not in candidates]:
                self.failure = Mismatch(unreached[0], None, "nothing connects it to the first pattern")
                return
            choice = next((pattern for pattern in self.outputs if len(candidates[pattern.key]) > 1), None)
            if choice is None:
                yield from self._confirm(candidates)
                continue
            first, *others = candidates[choice.key]
            for values in (others, [first]):
                trial = dict(candidates)
                if self._restrict(trial, choice, values):
                    stack.append(trial)

    def _confirm(self, candidates: _Candidates) -> Iterator[Captures]:
        """Narrowing looks at one connection at a time, so the whole is checked here."""
        descent = Descent(self.graph, explain=True)
        found: list[Captures] = [{}]
        for pattern in self.outputs:
            found = [more for some in found for more in descent.readings(pattern, candidates[pattern.key][0], some)]
        allowed = [captures for captures in found if _keeps_to(captures, candidates)]
        self.failure = None if allowed else descent.failure
        yield from allowed

    def _refill(self) -> None:
        self._steps = self._steps_for_search
        self.exhausted = self._steps < 0

    def _step(self, cost: int = 1) -> bool:
        self._steps -= cost
        if self._steps < 0:
            self.exhausted = True
            self.failure = Mismatch(self.outputs[0], None, "the search reached its step limit")
        return not self.exhausted

    def _restrict(self, candidates: _Candidates, pattern: Pattern, values: list[Value]) -> bool:
        """Keeps only these candidates of a pattern node, and follows the consequences. False if one runs out."""
        work = deque([(pattern, values, "it is not a candidate")])
        while work:
            pattern, values, why = work.popleft()
            known = candidates.get(pattern.key)
            if not self._step(1 + len(values)):
                candidates[pattern.key] = []
                return False
            if known is None:
                kept = [value for value in values if not pattern.objection(value)]
                if values and not kept:
                    why = pattern.objection(values[0]) or why
            else:
                allowed = set(values)
                kept = [value for value in known if value in allowed]
                if len(kept) == len(known):
                    continue
            candidates[pattern.key] = kept
            if not kept:
                self.failure = Mismatch(pattern, next(iter(known or values), None), why)
                return False
            work += self._consequences(candidates, pattern, kept)
        return self._keep_outputs_apart(candidates)

    def _consequences(
        self, candidates: _Candidates, pattern: Pattern, kept: list[Value]
    ) -> Iterator[tuple[Pattern, list[Value], str]]:
        """For each neighbour of a pattern node: the values that are left for it, and why the others are not."""
        for call, position, part in self._links[pattern.key]:
            if call.key == pattern.key:
                read = [value for made in kept if made.node for value in _inputs_at(made.node, position)]
                yield part, list(dict.fromkeys(read)), f"it is not input {position} of {call}"
            else:
                readers = self._readers(call, position, kept, candidates.get(call.key))
                yield call, readers, f"no such node reads {part} as its input {position}"

    def _readers(self, call: Call, position: int, inputs: list[Value], known: list[Value] | None) -> list[Value]:
        """The outputs of the nodes that read one of `inputs` at a position. `known` are the candidates of `call`."""
        if known is None:
            users = [user for value in inputs for user in value.users]
        else:
            users = [value.node for value in known if value.node]
        self._step(len(users))
        allowed = set(inputs)
        nodes = [node for node in dict.fromkeys(users) if node.graph is self.graph and call.output < len(node.outputs)]
        readers = [node for node in nodes if not allowed.isdisjoint(_inputs_at(node, position))]
        return [node.outputs[call.output] for node in sorted(readers, key=lambda node: node.order)]

    def _keep_outputs_apart(self, candidates: _Candidates) -> bool:
        """A value that one output is settled on is no candidate for another. False if one runs out."""
        for pattern, other in permutations(dict.fromkeys(self.outputs), 2):
            taken, values = candidates.get(pattern.key, []), candidates.get(other.key, [])
            if len(taken) != 1 or taken[0] not in values:
                continue
            if len(values) > 1:
                return self._restrict(candidates, other, [value for value in values if value is not taken[0]])
            candidates[other.key] = []
            self.failure = Mismatch(other, values[0], f"{pattern} already stands for it")
            return False
        return True


def _keeps_to(captures: Captures, candidates: _Candidates) -> bool:
    return all(captures[key] in values for key, values in candidates.items() if key in captures)


def _inputs_at(node: Node, index: int) -> list[Value]:
    return [value for inputs in input_orders(node) if index < len(inputs) and (value := inputs[index]) is not None]
