"""Generating and preparing token sequences."""

from __future__ import annotations

from infer.kit import Assumed, Site, nonempty, only_int, relate
from infer.ops.microsoft import contrib


@contrib("BeamSearch", "WhisperBeamSearch")
def beam_search(node: Site) -> None:
    """Each prompt gives the chosen number of sequences, padded to the greatest length."""
    given = {name: only_int(node.optional(index)) for name, index in (("length", 1), ("beams", 3), ("returned", 4))}
    sizes = relate(
        node,
        "[batch, ...] int32 int32 int32 int32 T T"
        " -> int32[batch, returned, length] T[batch, returned] T[?, batch, beams, ?] float32 T",
        **given,
    )
    for name, size in given.items():
        if size is None and name in sizes:
            node.data_dependent(sizes[name])


@contrib("GreedySearch", "Sampling")
def greedy_search(node: Site) -> None:
    """Each prompt gives one sequence, padded to the greatest length."""
    sizes = relate(node, "int32[batch, ?] int32 -> int32 float32")
    node.computed_shape(node.output, [sizes["batch"], only_int(node.optional(1))])


@contrib("NGramRepeatBlock")
def repeat_block(node: Site) -> None:
    """Keeps the scores' shape, which has a row for each sequence."""
    relate(node, "int64[batch, ?] T[batch, words] -> T[batch, words]")


@contrib("BifurcationDetector")
def bifurcation_detector(node: Site) -> None:
    """The tokens grow by as many predicted ones as match."""
    sizes = relate(node, "int64 int64 int64[...] int64 -> int64[tokens] int64[...]")
    node.data_dependent(sizes["tokens"])


@contrib("SpeculativePrefixCommit")
def prefix_commit(node: Site) -> None:
    """One length for each request; the control words and the context keep their shapes."""
    relate(node, "int64 -> int32[?] int64 int64")
    node.same_shape(node.input(3), node.out(1))
    node.same_shape(node.input(4), node.out(2))


_HASHES = ("history = max_ngram_size - 1", "hashes = history * n_head_per_ngram")


@contrib("NGramHashMapping")
def hash_mapping(node: Site) -> None:
    """Each token gets a hash for each head and n-gram length; the state holds the last ids."""
    relate(node, "T[batch, seq] T T T[batch, history] -> T[batch, seq, hashes] T[batch, history]", *_HASHES)


@contrib("VarlenNGramHashMapping")
def packed_hash_mapping(node: Site) -> None:
    """As NGramHashMapping, for sequences that are packed one after another."""
    relate(
        node,
        "T[tokens] T T int32[bounds] T[batch, history]"
        " -> T[tokens, hashes] T[batch, history] int32[batch, history] T[batch, capacity, history]",
        *_HASHES,
        "batch = bounds - 1",
        capacity=node.attr("state_update_capacity", 0),
    )


@contrib("Tokenizer", differs="An empty input gives an output of the same rank, not one more.")
def tokenizer(node: Site) -> None:
    """Each string becomes as many tokens as the longest has."""
    relate(node, "string -> string")
    dims = node.input(0).dims
    if node.assume(nonempty(dims), Assumed.EMPTY):
        node.computed_shape(node.output, [*dims, None])


@contrib("WordConvEmbedding")
def word_conv_embedding(node: Site) -> None:
    """Each word becomes one value for each filter."""
    relate(node, "int32 T T T -> T")
    node.output.has_shape([node.input(0).dim(0), node.input(1).dim(0)])


@contrib("DynamicTimeWarping")
def dynamic_time_warping(node: Site) -> None:
    """The output lists the two coordinates of each step of a path through the costs."""
    sizes = relate(node, "float32[rows, columns]|[1, rows, columns] -> int32[2, steps]")
    node.data_dependent(sizes["steps"], at_most=sizes["rows"] + sizes["columns"])
