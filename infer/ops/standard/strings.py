"""Operators on strings and on encoded images."""

from __future__ import annotations

from infer.dims import maximum
from infer.kit import Site, op, source_rank


def _vector_or_rows(node: Site) -> None:
    if node.rank_of(node.input(0), node.output) not in (1, 2):
        node.fail(f"'{node.input(0).name}' must have rank 1 or 2, but has rank {node.input(0).rank}")


@op("StringNormalizer")
def normalize_strings(node: Site) -> None:
    """A vector, or a matrix of one row, loses its stop words; one empty string is left in place of none."""
    _vector_or_rows(node)
    *rows, count = node.input(0).dims
    node.equal(1, *rows)
    node.require(count >= 1)
    node.output.has_shape([*rows, None if node.attr("stopwords", None) and count != 1 else count])
    node.data_dependent(node.output.dim(-1), at_most=maximum(count, 1), at_least=1)


@op("StringSplit")
def split_strings(node: Site) -> None:
    """A new last axis holds the pieces, at most `maxsplit + 1`; their counts have the input's shape."""
    x, splits = node.input(0), node.attr("maxsplit", -1)
    if x.known_rank is None and node.out(1).known_rank is None:
        source_rank(node, x, node.output, 1)
    node.output.has_shape([*node.same_shape(x, node.out(1)), None])
    node.data_dependent(node.output.dim(-1), at_most=splits + 1 if splits >= 0 else None)


@op("TfIdfVectorizer", differs="A batch may not be empty.")
def count_ngrams(node: Site) -> None:
    """The last axis becomes one entry per n-gram index."""
    _vector_or_rows(node)
    rows = node.input(0).dims[:-1]
    node.require(*[count >= 1 for count in rows])
    node.output.has_shape([*rows, max(node.attr("ngram_indexes"), default=-1) + 1])


@op("ImageDecoder")
def decode_image(node: Site) -> None:
    """Height and width depend on the data; the pixel format gives the channels."""
    node.input(0).has_rank(1)
    node.computed_shape(node.output, [None, None, 1 if node.attr("pixel_format", "RGB") == "Grayscale" else 3])
