import numpy as np
import pytest

from tests.infer.ops.single_node import check_node, shapes
from tests.oracle import check

NGRAMS = 'mode="TF", min_gram_length=1, max_gram_length=1, max_skip_count=0, ngram_counts=[0]'


def words(shape, _):
    return np.resize(["a", "b c", "a", "d e f g"], shape)


@pytest.mark.parametrize("dims", ["n", "1,n"])
@pytest.mark.parametrize("stopwords", ["", ', stopwords=["a"]'])
def test_string_normalizer(dims, stopwords):
    text = f'g(string[{dims}] x) => () {{ y = StringNormalizer<is_case_sensitive=1, locale="C"{stopwords}>(x) }}'
    check(text, given={"x": words}, resolved=not stopwords, exact=True)


@pytest.mark.parametrize("attributes", ["", "<maxsplit=1>", '<maxsplit=0, delimiter="e">'])
def test_string_split(attributes):
    analysis = check_node("string[2,3] x", f"y, n = StringSplit{attributes}(x)", given={"x": words}, resolved=False)
    assert analysis.fact("n").dims == analysis.fact("y").dims[:2] == analysis.fact("x").dims


@pytest.mark.parametrize("inputs", ["int64[3] x", "int64[2,3] x"])
def test_tf_idf(inputs):
    check_node(inputs, f"y = TfIdfVectorizer<{NGRAMS}, ngram_indexes=[4,0], pool_int64s=[1,2]>(x)")


@pytest.mark.parametrize(("pixels", "channels"), [("RGB", 3), ("BGR", 3), ("Grayscale", 1)])
def test_image_decoder(pixels, channels):
    (image,) = shapes(f'g(uint8[n] x) => () {{ y = ImageDecoder<pixel_format="{pixels}">(x) }}', "y")
    height, width, last = image.removeprefix("uint8[").split(", ")
    assert last == f"{channels}]"
    assert len({height, width, "n"}) == 3
