"""Converting a model, and holding the result against the original in ONNX Runtime."""

import onnx
import pytest

import rewrite
from tests.oracle import SIZES, parse
from tests.rewrite.harness import assert_same
from tests.versions import skip_without_opset


def model_at(text, opset):
    skip_without_opset(opset)
    return parse(text if text.lstrip().startswith(("<", "g ")) else f"g {text}", opset)


def standard_opsets(model):
    owners = (model, *model.functions)
    return {entry.version for owner in owners for entry in owner.opset_import if not entry.domain}


def converted(text, source, opset, *, sizes=SIZES, given=None, passes=(), **options):
    skip_without_opset(opset)
    model = model_at(text, source)
    result = rewrite.run(model, opset=opset, passes=passes, **options)
    assert not result.rejected
    assert standard_opsets(result.model) == {opset}
    onnx.checker.check_model(result.model)
    assert_same(model, result, sizes, given, may_change_opsets=True)
    return result


def refused(text, source, opset, **options):
    skip_without_opset(opset)
    with pytest.raises(rewrite.ConversionError) as caught:
        rewrite.run(model_at(text, source), opset=opset, **options)
    return caught.value
