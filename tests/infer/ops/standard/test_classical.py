import pytest

import infer
from infer.dims import evaluate
from tests.infer.ops.single_node import check_node
from tests.oracle import check, exposed, parse, session

SIX = "[1., 2., 3., 4., 5., 6.]"
KERNEL = 'kernel_type="RBF", kernel_params=[1., 0., 0.]'
TREE = """nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_featureids=[2,0,0], nodes_values=[0.,0.,0.],
    nodes_modes=["BRANCH_LEQ","LEAF","LEAF"], nodes_truenodeids=[1,0,0], nodes_falsenodeids=[2,0,0]"""
LEAVES = "{0}_treeids=[0,0], {0}_nodeids=[1,2], {0}_ids=[0,{1}], {0}_weights=[1.,1.]"


def support_vectors(classes, probabilities=False):
    def ones(count):
        return [1.0] * count

    pairs = classes * (classes - 1) // 2
    return (
        f"y, z = ai.onnx.ml.SVMClassifier<{KERNEL}, classlabels_ints={[*range(classes)]}, rho={ones(pairs)},"
        f" vectors_per_class={[1] * classes}, support_vectors={ones(3 * classes)}, coefficients={ones(2 * pairs)}"
        + (f", prob_a={ones(pairs)}, prob_b={ones(pairs)}" if probabilities else "")
        + ">(x)"
    )


@pytest.mark.parametrize("inputs", ["[3] x", "[5,3] x"])
@pytest.mark.parametrize(
    "body",
    [
        "y = ai.onnx.ml.Binarizer(x)",
        "y = ai.onnx.ml.Imputer<imputed_value_floats=[1.]>(x)",
        "y = ai.onnx.ml.Normalizer(x)",
        "y = ai.onnx.ml.Scaler<scale=[1.], offset=[1.]>(x)",
        "y = ai.onnx.ml.Scaler<scale=[1., 2., 3.], offset=[1., 2., 3.]>(x)",
        "y = ai.onnx.ml.OneHotEncoder<cats_int64s=[0, 1, 2, 3]>(x)",
        "i = Constant<value_ints=[2, 0]>()  y = ai.onnx.ml.ArrayFeatureExtractor(x, i)",
        'y = ai.onnx.ml.LabelEncoder<keys_floats=[1.], values_strings=["a"]>(x)',
        "y = ai.onnx.ml.LabelEncoder<keys_floats=[1.], values_int64s=[1]>(x)",
        'y = ai.onnx.ml.ZipMap<classlabels_strings=["a", "b", "c"]>(x)',
        f"y = ai.onnx.ml.LinearRegressor<coefficients={SIX}, targets=2>(x)",
        f'y, z = ai.onnx.ml.LinearClassifier<coefficients={SIX}, intercepts=[1.,2.], classlabels_strings=["a","b"]>(x)',
        "y, z = ai.onnx.ml.LinearClassifier<coefficients=[1., 2., 3.], intercepts=[1.], classlabels_ints=[0, 1]>(x)",
        f"y = ai.onnx.ml.SVMRegressor<{KERNEL}, coefficients=[1., 2., 3.], rho=[0.]>(x)",
        f"y = ai.onnx.ml.SVMRegressor<{KERNEL}, coefficients=[1., 2.], rho=[0.], n_supports=2,"
        f" support_vectors={SIX}>(x)",
        f"y, z = ai.onnx.ml.SVMClassifier<{KERNEL}, coefficients={SIX}, rho=[0.], classlabels_ints=[0, 1]>(x)",
        support_vectors(2),
        support_vectors(4),
        support_vectors(4, probabilities=True),
    ],
    ids=lambda body: body.partition("ai.onnx.ml.")[2].partition("<")[0],
)
def test_models_and_encoders(inputs, body):
    check_node(inputs, body)


@pytest.mark.parametrize("inputs", ["[3] x", "[5,3] x", "[5,3,2] x"])
def test_joined_features(inputs):
    check_node(inputs, "y = ai.onnx.ml.FeatureVectorizer<inputdimensions=[2, 4]>(x, x)", least=1)


@pytest.mark.parametrize(
    "body",
    [
        f"y = ai.onnx.ml.TreeEnsembleRegressor<{TREE}, {LEAVES.format('target', 1)}, n_targets=2>(x)",
        f"y, z = ai.onnx.ml.TreeEnsembleClassifier<{TREE}, {LEAVES.format('class', 0)}, classlabels_int64s=[0,1]>(x)",
        f"y, z = ai.onnx.ml.TreeEnsembleClassifier<{TREE}, {LEAVES.format('class', 2)}, classlabels_int64s=[0,1,2]>(x)",
    ],
    ids=["regressor", "two classes", "three classes"],
)
def test_trees(body):
    check_node("[5,3] x", body)


def test_tree_ensemble():
    text = """<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 5]> g(double[n,f] x) => () {
        y = ai.onnx.ml.TreeEnsemble<n_targets=2, tree_roots=[0], nodes_featureids=[2], nodes_modes=uint8[1] {0},
            nodes_splits=double[1] {0}, nodes_truenodeids=[0], nodes_trueleafs=[1], nodes_falsenodeids=[1],
            nodes_falseleafs=[1], leaf_targetids=[0, 1], leaf_weights=double[2] {1, 2}>(x) }"""
    check(text, exact=True)


def test_strings_and_integers_trade_places():
    mapper = 'ai.onnx.ml.CategoryMapper<cats_strings=["a"], cats_int64s=[1]>'
    check_node("string[2,3] x", f"y = {mapper}(x)  z = {mapper}(y)")


def test_indices_of_any_shape_extract_features():
    check_node("[5,4,3] x, int64[2,2] i", "y = ai.onnx.ml.ArrayFeatureExtractor(x, i)", least=1)


@pytest.mark.parametrize(
    "call",
    [
        "DictVectorizer<int64_vocabulary=[1, 2, 3]>",
        "CastMap",
        'CastMap<cast_to="TO_INT64", map_form="SPARSE", max_map=5>',
        'CastMap<cast_to="TO_STRING">',
    ],
)
def test_maps_as_inputs(call):
    model = parse(f"g(map(int64, float) m) => () {{ y = ai.onnx.ml.{call}(m) }}")
    (actual,) = session(exposed(model)).run(None, {"m": {1: 1.0, 3: 2.0}})
    fact = infer.analyze(model).fact("y").to_typed()
    sizes = {} if "=[" in call or "SPARSE" in call else {str(fact.dims[1]): 2}
    assert tuple(evaluate(dim, sizes) for dim in fact.dims) == actual.shape
    assert infer.analyze(model).fact("y").matches(actual, sizes)
