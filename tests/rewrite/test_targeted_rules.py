"""Rules that run only for one runtime."""

import pytest

import rewrite
from infer import UsageError
from rewrite import Any, Call, rule
from rewrite.proof.rules import prove_rule
from tests.rewrite.harness import fires, ops, parse

GELU = "(float[N,4] x) => (float[] y) { y = Gelu(x) }"


@rule(Call("Gelu", Any("x", "float32"), approximate="none"), target="onnxruntime", examples=GELU, registered=False)
def own_gelu(m, new):
    return new.op("com.microsoft::Gelu", m["x"]) if not m.root.domain else None


def test_it_fires_for_its_target():
    assert fires(own_gelu, GELU).after == {"com.microsoft.Gelu": 1}


def test_without_the_target_it_is_not_tried_and_says_so():
    result = rewrite.run(parse(GELU), passes=[own_gelu], explain="own_gelu")
    assert ops(result.model) == ["Gelu"]
    assert not result.records
    assert result.warnings == ["own_gelu was not tried, since it runs only for the target onnxruntime"]


def test_a_rule_for_a_later_opset_names_the_option():
    result = rewrite.run(parse(GELU), explain="fuse_attention")
    assert result.warnings == ["fuse_attention needs opset 23; convert the model with --opset 23"]


def test_it_is_proved_for_its_target():
    assert prove_rule(own_gelu, 3)


def test_an_unknown_target_is_refused():
    with pytest.raises(UsageError, match="onnxruntime"):
        rule(Call("Gelu"), target="onnxrt")
