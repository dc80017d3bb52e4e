import pytest

from tests.infer.ops.calls import build, check_call
from tests.oracle import check

RESOLVED = [
    "EmbedLayerNormalization(int32[b, s], int32[b, s], float[9, 4!], float[k, 4!], float[2, 4!], float[4!], "
    "float[4!], int32[b, s]) -> 3",
    "EmbedLayerNormalization(int32[b, s], _, float[9, 4!], float[k, 4!], _, float[4!], float[4!], _, int32[1, s]) -> 2",
    "QEmbedLayerNormalization(int32[b, s], _, uint8[9, 4!], uint8[k, 4!], _, uint8[4!], uint8[4!], int32[b, s], "
    "float[], float[], _, float[], float[], uint8[], uint8[], _, uint8[], uint8[]) -> 2",
    "SkipLayerNormalization(float[b, s, k], float[b, s, k], float[k], float[k], float[k]) -> 4",
    "SkipLayerNormalization(float[b, s, k], float[1, s, k], float[k])",
    "SkipLayerNormalization(float[b, s, k], float[s, k], float[k])",
    "SkipSimplifiedLayerNormalization(float[s, k], float[s, k], float[k], float[k]) -> 4",
    "SkipSimplifiedLayerNormalization(float16[b, s, k], float16[b, s, k], float16[k]) -> 4",
    "BranchwiseRMSNorm(float[b, s, k], float[k])",
    "GatedRMSNorm(float[b, 8], float[2, 2], float[b, 8])",
    "GatedRMSNorm(float[b, s, 8], float[4], float[b, s, 8])",
    "EngramGate(float[b, s, 2, k], float[b, s, 2, k], float[b, s, k], float[2, k], float[2, k], float[2, k]) -> 2",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)


def test_the_position_table_bounds_the_sequence():
    call = build("EmbedLayerNormalization(int32[b, s], _, float[9, 4], float[4, 4], _, float[4], float[4]) -> 2")
    check(call.model, sizes=(1, 4, 5), exact=True)
