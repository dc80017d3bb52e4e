from onnx import helper

from infer.graph import parse_text, to_text

TEXT = r"""<ir_version: 10, opset_import: ["" : 21]>
g (float["n + 1", quoted_dim0, "a]\"b"] x, seq(float[3, "n // 2"]) items, bool c) => (float["2*n"] y) {
    # float["a comment
    note = Constant<value_strings = ["float[\"n\"]", "b"]>()
    y = If(c) <then_branch = yes () => (float["n*n"] a) { a = Neg(x) }, else_branch = no () => (b) { b = Abs(x) }>
}"""


def names(declared):
    return [dim.dim_param or dim.dim_value for dim in declared.tensor_type.shape.dim]


def test_quoted_dims_are_read_wherever_a_type_stands():
    graph = parse_text(TEXT).graph
    assert names(graph.input[0].type) == ["n + 1", "quoted_dim0", 'a]"b']
    assert names(graph.input[1].type.sequence_type.elem_type) == [3, "n // 2"]
    assert names(graph.node[1].attribute[0].g.output[0].type) == ["n*n"]
    assert graph.node[0].attribute[0].strings == [b'float["n"]', b"b"]


def test_quoted_dims_are_written_so_that_they_can_be_read():
    model = parse_text(TEXT)
    del model.graph.node[0]
    text = to_text(model)
    assert 'float["2*n"] y' in text
    assert parse_text(text).graph.input == model.graph.input


def test_a_float_attribute_with_a_whole_value_can_be_read_back():
    node = helper.make_node("LeakyRelu", ["x"], ["y"], alpha=2.0)
    graph = helper.make_graph([node], "g", [helper.make_tensor_value_info("x", 1, [2])], [])
    assert parse_text(to_text(helper.make_model(graph))).graph.node[0].attribute == node.attribute
