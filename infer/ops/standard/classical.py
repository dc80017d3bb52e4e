"""The `ai.onnx.ml` domain: feature encoders, and linear, kernel and tree models."""

from __future__ import annotations

from infer.dims import Dim, any_of, eq
from infer.facts import InferenceFact, MapFact, SequenceFact, TypeFactoid
from infer.kit import FLOAT, INT64, STRING, Site, Tensor, at_least_rank, op, positive_int, require_in_range, source_rank

ML = "ai.onnx.ml"

_VALUE_TYPES = {"values_strings": STRING, "values_int64s": INT64, "values_floats": FLOAT}
_MAP_CASTS = {"TO_FLOAT": FLOAT, "TO_STRING": STRING, "TO_INT64": INT64}
_ONE_SAMPLE = "A vector counts as a batch of one sample."


def _count(node: Site, *attributes: str) -> int:
    """The length of the first of these lists that is given."""
    return next(filter(None, (len(node.attr(name, ())) for name in attributes)), 0)


def _samples(node: Site, x: Tensor) -> tuple[Dim, Dim]:
    """The numbers of samples and of features."""
    rows, features = (1, x.dim(0)) if x.rank == 1 else x.has_rank(2)
    return rows, features


def _predicts(node: Site, scores: int) -> Dim:
    """The last output has `scores` for each sample, and one before it has a label. Returns the number of features."""
    x = node.input(0)
    *labels, last = node.outputs
    last.has_shape([None if x.known_rank is None else _samples(node, x)[0], scores])
    for output in labels:
        output.has_type(_label_type(node))
        output.has_shape([last.dim(0)])
    return x.dim(-1)


def _label_type(node: Site) -> int:
    return STRING if _count(node, "classlabels_strings") else INT64


def _classes(node: Site) -> int:
    count = _count(node, "classlabels_strings", "classlabels_ints", "classlabels_int64s")
    if not count:
        node.malformed("it has no class labels")
    return count


@op("Binarizer", "Imputer", domain=ML)
def replace_values(node: Site) -> None:
    """Keeps the shape."""
    node.same_shape(node.input(0), node.output)


@op("Normalizer", domain=ML)
def normalizer(node: Site) -> None:
    """Keeps the shape, of rank 1 or 2."""
    node.same_shape(node.input(0), node.output)
    _samples(node, node.output)


@op("Scaler", domain=ML, differs="The features lie on axis 1, also above rank 2.")
def scaler(node: Site) -> None:
    """Keeps the shape; there is one scale for all features, or one for each."""
    node.same_shape(node.input(0), node.output)
    dims = at_least_rank(node, node.output, 1)
    features = dims[0] if len(dims) == 1 else dims[1]
    scales = _count(node, "scale", "offset")
    node.require(any_of(scales <= 1, eq(features, scales)))


@op("CategoryMapper", "LabelEncoder", domain=ML)
def map_labels(node: Site) -> None:
    """Keeps the shape; the type is that of the listed values, or strings and integers trade places."""
    x, output = node.input(0), node.output
    if node.op_type == "CategoryMapper" or node.opset < 2:
        for known, other in ((x, output), (output, x)):
            if known.dtype:
                other.has_type(INT64 if known.dtype == STRING else STRING)
    elif (values := node.attr("values_tensor", None)) is not None:
        output.has_type(values.data_type)
    else:
        output.has_type(next((dtype for name, dtype in _VALUE_TYPES.items() if node.attr(name, None) is not None), 0))
    node.same_shape(x, output)


@op("OneHotEncoder", domain=ML)
def one_hot_encoder(node: Site) -> None:
    """A new last axis has one entry per category."""
    source_rank(node, node.input(0), node.output, 1)
    node.output.has_shape([*node.input(0).dims, _count(node, "cats_int64s", "cats_strings")])


@op("ArrayFeatureExtractor", domain=ML, differs=_ONE_SAMPLE)
def extract_features(node: Site) -> None:
    """The last axis gets one entry per index, of which there is at least one."""
    *rows, features = at_least_rank(node, node.input(0), 1)
    indices = node.input(1)
    node.output.has_shape([*(rows or [1]), None if indices.known_rank is None else indices.size])
    node.require(node.output.dim(-1) >= 1)
    require_in_range(node, indices, features)


@op("FeatureVectorizer", domain=ML, differs="Each input is cut or padded to its listed number of features.")
def join_features(node: Site) -> None:
    """A row per sample, with the listed features of all inputs side by side."""
    x = node.input(0)
    rows = None
    if x.known_rank is not None:
        rows = 1 if x.rank == 1 else x.dim(0)
    node.output.has_shape([rows, sum(node.attr("inputdimensions"))])


@op("DictVectorizer", domain=ML, differs="The output is a matrix of one row, not a vector.")
def vectorize_map(node: Site) -> None:
    """One entry per word of the vocabulary, of the type of the map's values."""
    source = node.input(0).fact
    if isinstance(source, MapFact) and isinstance(source.element, InferenceFact):
        node.output.has_type(source.element.type.dtype)
    node.output.has_shape([1, _count(node, "string_vocabulary", "int64_vocabulary")])


@op("CastMap", domain=ML)
def cast_map(node: Site) -> None:
    """One row, with an entry per key of the map, or `max_map` entries in the sparse form."""
    node.output.has_type(_MAP_CASTS.get(node.attr("cast_to", "TO_FLOAT"), 0))
    sparse = node.attr("map_form", "DENSE") == "SPARSE"
    node.computed_shape(node.output, [1, node.attr("max_map", 1) if sparse else None])


@op("ZipMap", domain=ML)
def zip_map(node: Site) -> None:
    """Each sample, which has a score per label, gives a map from labels to scores."""
    x, scores = node.input(0), MapFact(TypeFactoid(_label_type(node)), InferenceFact(TypeFactoid(FLOAT)))
    node.output.has_fact(SequenceFact(scores))
    rows, features = _samples(node, x)
    node.equal(features, _classes(node))
    node.output.has_fact(SequenceFact(scores, rows))


@op("LinearClassifier", "LinearRegressor", domain=ML, differs=f"{_ONE_SAMPLE} Spare coefficients are ignored.")
def linear_model(node: Site) -> None:
    """Each sample gives a score per class or target; the coefficients cover all features of each."""
    if node.op_type == "LinearRegressor":
        scores = planes = positive_int(node, "targets", 1)
    else:
        planes = _count(node, "intercepts") or _classes(node)
        scores = 2 if planes == 1 and _classes(node) == 2 else planes
    node.require(planes * _predicts(node, scores) <= _count(node, "coefficients"))


@op(
    "SVMClassifier",
    domain=ML,
    differs=f"{_ONE_SAMPLE} With support vectors and no probabilities, each pair of three or more classes has a score.",
)
def support_vector_classifier(node: Site) -> None:
    """Each sample, as long as a support vector, gives a label and a score per class."""
    classes, vectors = _classes(node), sum(node.attr("vectors_per_class", ()))
    scores = max(classes * (classes - 1) // 2, 2) if vectors and not _count(node, "prob_a") else classes
    features = _count(node, "support_vectors") // vectors if vectors else _count(node, "coefficients") // classes
    node.equal(_predicts(node, scores), features)


@op("SVMRegressor", domain=ML, differs=_ONE_SAMPLE)
def support_vector_regressor(node: Site) -> None:
    """Each sample, as long as a support vector, gives one score."""
    vectors = node.attr("n_supports", 0)
    features = _count(node, "support_vectors") // vectors if vectors > 0 else _count(node, "coefficients")
    node.equal(_predicts(node, 1), features)


@op("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor", domain=ML)
def tree_ensemble(node: Site) -> None:
    """Each sample, which has every feature that a tree tests, gives a score per class or target."""
    classifies = node.op_type == "TreeEnsembleClassifier"
    features = _predicts(node, _classes(node) if classifies else positive_int(node, "n_targets"))
    tested = node.attr("nodes_featureids", ())
    if node.op_type != "TreeEnsemble":
        tested = [feature for feature, mode in zip(tested, node.attr("nodes_modes", ())) if mode != "LEAF"]
    node.require(features > max(tested, default=-1))
