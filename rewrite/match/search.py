"""Matching patterns with several outputs, which no walk back from one value can find."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

from infer import UsageError

from ..ir.graph import Node, Value
from .matching import Captures, Descent, Mismatch
from .patterns import Call, Pattern, input_orders

MAX_STEPS = 10_000


class GraphMatcher:
    """Finds the `outputs` around an `anchor`, which is the node that makes the first of them.

    Each pattern node has a list of candidate values, or none yet while no connection has reached it. Candidates
    spread and narrow along connections, both ways, until nothing changes. Different outputs are different values.
    """

    def __init__(self, outputs: Sequence[Pattern], anchor: Node, max_steps: int = MAX_STEPS) -> None:
        self.outputs, self.graph = outputs, anchor.graph
        self.failure: Mismatch | None = None
        """Which pattern node failed to match, and why."""
        self.exhausted = False
        """Whether the step limit cut the search short."""
        self._steps = max_steps
        self._patterns: dict[object, Pattern] = {}
        self._links: dict[object, list[tuple[Call, int, Pattern]]] = {}
        for pattern in outputs:
            self._connect(pattern)
        first = outputs[0]
        self._candidates: dict[object, list[Value]] = {}
        self._restrict(self._candidates, first, [value for value in anchor.outputs if value.name])

    def _connect(self, pattern: Pattern) -> None:
        self._patterns.setdefault(pattern.key, pattern)
        self._links.setdefault(pattern.key, [])
        for index, part in enumerate(pattern.inputs) if isinstance(pattern, Call) else ():
            assert isinstance(pattern, Call)
            if part is not None and not part.optional and (pattern, index, part) not in self._links[pattern.key]:
                self._connect(part)
                for end in (pattern, part):
                    self._links[end.key].append((pattern, index, part))

    def candidates(self, pattern: Pattern) -> list[Value] | None:
        """None if no connection from the anchor reaches it."""
        return self._candidates.get(pattern.key)

    def undetermined(self) -> list[Pattern]:
        """The pattern nodes that have more than one candidate left, or that nothing has reached."""
        return [p for key, p in self._patterns.items() if key not in self._candidates or len(self._candidates[key]) > 1]

    def force(self, pattern: Pattern, value: Value | None = None) -> bool:
        """Picks `value`, by default the first candidate. If that leaves no match, nothing changes: False."""
        options = self.candidates(pattern)
        if value is None and not options:
            raise UsageError(f"{pattern} has no candidate to pick")
        trial = dict(self._candidates)
        if self._restrict(trial, pattern, [value] if value else (options or [])[:1]):
            self._candidates = trial
        return self._candidates is trial

    def matches(self) -> Iterator[Captures]:
        """Backtracks over what stays undetermined."""
        stack = [self._candidates] if all(self._candidates.values()) else []
        while stack and self._step():
            candidates = stack.pop()
            if unreached := [pattern for pattern in self.outputs if pattern.key not in candidates]:
                self.failure = Mismatch(len(candidates), unreached[0], None, "nothing connects it to the first pattern")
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

    def _confirm(self, candidates: dict[object, list[Value]]) -> Iterator[Captures]:
        """Narrowing looks at one connection at a time, so the whole is checked here."""
        descent = Descent(self.graph, explain=True)
        found: list[Captures] = [{}]
        for pattern in self.outputs:
            found = [more for some in found for more in descent.readings(pattern, candidates[pattern.key][0], some)]
        allowed = [c for c in found if all(c[key] in values for key, values in candidates.items() if key in c)]
        self.failure = None if allowed else descent.failure
        yield from allowed

    def _step(self, cost: int = 1) -> bool:
        self._steps -= cost
        if self._steps < 0:
            self.exhausted = True
            self.failure = Mismatch(0, self.outputs[0], None, "the search reached its step limit")
        return not self.exhausted

    def _restrict(self, candidates: dict[object, list[Value]], pattern: Pattern, values: list[Value]) -> bool:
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
                why = (values and pattern.objection(values[0])) or why
            else:
                allowed = set(values)
                kept = [value for value in known if value in allowed]
                if len(kept) == len(known):
                    continue
            candidates[pattern.key] = kept
            if not kept:
                self.failure = Mismatch(len(candidates), pattern, next(iter(known or values), None), why)
                return False
            work += self._consequences(candidates, pattern, kept)
        return self._keep_outputs_apart(candidates)

    def _consequences(
        self, candidates: dict[object, list[Value]], pattern: Pattern, kept: list[Value]
    ) -> Iterator[tuple[Pattern, list[Value], str]]:
        for call, index, part in self._links[pattern.key]:
            if call.key == pattern.key:
                read = [value for made in kept if made.node for value in _inputs_at(made.node, index)]
                yield part, list(dict.fromkeys(read)), f"it is not input {index} of {call}"
            else:
                known = candidates.get(call.key)
                users = [u for v in kept for u in v.users] if known is None else [v.node for v in known if v.node]
                self._step(len(users))
                allowed = set(kept)
                readers = [
                    user.outputs[call.output]
                    for user in sorted(dict.fromkeys(users), key=lambda user: user.order)
                    if user.graph is self.graph and call.output < len(user.outputs)
                    if not allowed.isdisjoint(_inputs_at(user, index))
                ]
                yield call, readers, f"no such node reads {part} as its input {index}"

    def _keep_outputs_apart(self, candidates: dict[object, list[Value]]) -> bool:
        for pattern in self.outputs:
            taken = candidates.get(pattern.key, [])
            for other in self.outputs if len(taken) == 1 else ():
                values = candidates.get(other.key, [])
                if other is not pattern and taken[0] in values:
                    if len(values) == 1:
                        candidates[other.key] = []
                        self.failure = Mismatch(len(candidates), other, values[0], f"{pattern} already stands for it")
                        return False
                    return self._restrict(candidates, other, [value for value in values if value is not taken[0]])
        return True


def _inputs_at(node: Node, index: int) -> list[Value]:
    return [value for inputs in input_orders(node) if index < len(inputs) and (value := inputs[index]) is not None]
