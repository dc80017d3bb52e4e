import pytest

from tests.infer.ops.single_node import check_node

CHANNELS = "[2,3,4] x, [3] s, [3] b, [3] m, [3] v"


@pytest.mark.parametrize(
    ("inputs", "body", "opset"),
    [
        (CHANNELS, "y = BatchNormalization(x, s, b, m, v)", 15),
        (CHANNELS, "y, rm, rv = BatchNormalization<training_mode=1>(x, s, b, m, v)", 15),
        ("[2,3,4] x, [3,4] s", "y = BatchNormalization<spatial=0>(x, s, s, s, s)", 7),
        ("[2,3,4] x, [3] s, [3] b", "y = InstanceNormalization(x, s, b)", 21),
        ("[2,3,4] x, [4] s, [4] b", "y = LayerNormalization(x, s, b)", 21),
        ("[2,3,4] x, [3,4] s", "y, mean, spread = LayerNormalization<axis=1>(x, s)", 21),
        ("[2,3,4] x, [4] s", "y = RMSNormalization(x, s)", 23),
        ("[2,3,4] x, [4] s", "y = SimplifiedLayerNormalization(x, s)", 21),
        ("[2,3,4,5] x", "y = LRN<size=3>(x)", 21),
        ("[2,3,4,5] x", "y = MeanVarianceNormalization(x)", 21),
    ],
)
def test_normalizations(inputs, body, opset):
    check_node(inputs, body, opset=opset)


def test_group_normalization():
    check_node("[2,6,4] x, [6] s, [6] b", "y = GroupNormalization<num_groups=3>(x, s, b)", exact=False)
