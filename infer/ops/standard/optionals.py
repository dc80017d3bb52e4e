"""Optional values."""

from __future__ import annotations

from infer.facts import InferenceFact, OptionalFact
from infer.kit import Site, computed_fact, declared_kind, identical, op


@op("Optional")
def optional(node: Site) -> None:
    """The output holds the input, or nothing."""
    if content := node.optional(0):
        node.output.has_fact(OptionalFact(content.fact, True))
    else:
        node.output.has_fact(OptionalFact(declared_kind(node.attr("type")), False))


@op("OptionalHasElement")
def has_element(node: Site) -> None:
    """True of a tensor, a sequence and a filled optional; false of an empty optional and a missing input."""
    given = node.optional(0)
    fact = given.fact if given else OptionalFact(present=False)
    node.output.has_shape([])
    if isinstance(fact, OptionalFact):
        if fact.present is not None:
            node.output.has_elements([fact.present])
    elif fact != InferenceFact():
        node.output.has_elements([True])


@op("OptionalGetElement")
def get_element(node: Site) -> None:
    """The content of an optional, which must have one. Any other input is passed on."""
    given = node.input(0)
    fact = given.fact
    if not isinstance(fact, OptionalFact):
        if fact != InferenceFact():
            identical(given, node.output)
    elif fact.present is False:
        node.fail(f"'{given.name}' is empty")
    else:
        node.require(fact.present is None or fact.present)
        computed_fact(node, node.output, fact.element)
        if (content := node.output.fact) != fact.element:
            # Every reader of the optional then sees the same sizes.
            given.has_fact(OptionalFact(content))
