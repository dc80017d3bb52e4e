"""The table of signatures against the schemas of the installed onnx."""

import pytest

import infer
from infer.ops.signatures import tabulated
from tests.infer.ops.signature_table import LAST_OPSET, described
from tests.oracle import parse
from tests.versions import skip_without_opset


def test_the_table_says_what_the_schemas_do():
    """The table is that of the newest onnx, which has corrected some older schemas."""
    skip_without_opset(LAST_OPSET)
    covered = [entry for entry in described() if entry[1] <= LAST_OPSET]
    assert len(covered) > 2000
    assert [(op_type, opset) for op_type, opset, text in covered if tabulated(op_type, opset) != text] == []


def test_the_table_says_nothing_of_a_later_opset():
    assert tabulated("Relu", LAST_OPSET) is not None
    assert tabulated("Relu", LAST_OPSET + 1) is None


def test_a_type_is_allowed_from_the_opset_that_added_it():
    """Relu takes integers since opset 14."""
    text = "g (int32[N] x) => (y) { y = Relu(x) }"
    assert str(infer.analyze(parse(text, 14)).fact("y")) == "int32[N]"
    with pytest.raises(infer.ConflictError, match="int32 in opset 13"):
        infer.analyze(parse(text, 13))
