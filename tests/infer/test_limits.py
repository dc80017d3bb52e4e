"""Large, deep and damaged models end in an answer or in one of factoid's own errors."""

import os
import random
import tracemalloc

import onnx
import pytest

import infer
from infer.graph.files import load
from tests.oracle import check, parse

LAYERS = {
    "strided": "t{j} = Conv <strides = [2], pads = [1, 1]> (t{i}, w)",
    "padded": "t{j} = Pad(t{i}, pads)",
    "broadcast": "u{j} = Add(t{i}, other)  t{j} = Mul(u{j}, t{i})",
    "up and down": """u{j} = Pad(t{i}, pads)  v{j} = Conv <strides = [2]> (u{j}, w)
                      t{j} = ConvTranspose <strides = [2]> (v{j}, w)""",
}


def stack(layer, depth):
    body = "\n".join(layer.format(i=i, j=i + 1) for i in range(depth))
    return parse(
        f"""g (float[1,1,n] t0, float[1,1,3] w, float[m] other) => (t{depth})
        <int64[6] pads = {{0,0,1,0,0,2}}> {{ {body} }}"""
    )


@pytest.mark.parametrize("layer", LAYERS)
def test_200_layers_give_a_short_formula(layer):
    analysis = check(stack(LAYERS[layer], 200), sizes=(1, 2, 7))
    assert len(str(analysis.fact("t200"))) < 50
    assert len(analysis.requirements) <= 2


def test_nothing_recurses_over_the_length_of_a_graph():
    model = stack("t{j} = Neg(t{i})", 5000)
    model.graph.input[0].ClearField("type")
    analysis = infer.analyze(model, facts={"t5000": "float32[k, 3]"})
    assert analysis.fact("t0").dims[1] == 3
    assert analysis.why("t5000[1]")
    assert len(analysis.annotated().graph.value_info) == 4999


def test_a_formula_that_keeps_growing_becomes_unknown():
    layer = """s{j} = Size(t{i})  p{j} = Add(s{j}, one)  q{j} = Mul(p{j}, s{j})
               r{j} = Unsqueeze(q{j}, zero)  t{j} = ConstantOfShape(r{j})"""
    body = " ".join(layer.format(i=i, j=i + 1) for i in range(40))
    model = parse(f"g (float[a,b] t0) => (t40) <int64 one = {{1}}, int64[1] zero = {{0}}> {{ {body} }}")
    assert (
        max(len(d.dim_param) for v in infer.infer_shapes(model).graph.value_info for d in v.type.tensor_type.shape.dim)
        < 5000
    )


def test_a_huge_constant_allocates_nothing():
    model = parse(
        """g () => (y) <int64[2] s = {1000000, 1000000}> {
          c = ConstantOfShape <value = int64[1] {7}> (s)  t = Add(c, c)  y = Transpose(t) }"""
    )
    tracemalloc.start()
    fact = infer.analyze(model).fact("y").to_typed()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (fact.dims, fact.uniform) == ((10**6, 10**6), 14)
    assert peak < 2**22


def mutate(model, rng):
    graph = model.graph
    node, names = rng.choice(graph.node), ["", "nowhere", *(name for node in graph.node for name in node.output)]
    number = rng.choice([-(2**63), -7, -1, 0, 1, 2, 5, 2**31, 2**63 - 1])
    attribute = rng.choice(node.attribute) if node.attribute else onnx.AttributeProto()
    stored, declared = rng.choice(graph.initializer), rng.choice(graph.input).type.tensor_type
    rng.choice(
        [
            lambda: node.input.append(rng.choice(names)),
            lambda: node.input and node.input.pop(),
            lambda: node.input.insert(0, rng.choice(names)) or node.input.pop(1 % len(node.input)),
            lambda: node.output.append(rng.choice(names)),
            lambda: node.ClearField(rng.choice(["attribute", "output"])),
            lambda: setattr(node, "op_type", rng.choice(OPERATORS)),
            lambda: setattr(attribute, "i", number),
            lambda: attribute.ints.append(number),
            lambda: attribute.ints and attribute.ints.__setitem__(0, number),
            lambda: setattr(attribute, "type", rng.randrange(1, 9)),
            lambda: stored.dims.append(number),
            lambda: stored.int64_data and stored.int64_data.__setitem__(0, number),
            lambda: setattr(stored, "data_type", rng.randrange(40)),
            lambda: setattr(declared, "elem_type", rng.randrange(40)),
            lambda: setattr(declared.shape.dim.add(), "dim_value", number),
            lambda: declared.ClearField("shape"),
            lambda: setattr(model.opset_import[0], "version", rng.choice([number, rng.randrange(1, 30)])),
        ]
    )()


OPERATORS = sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain})


def test_mutated_models(examples):
    """FACTOID_MUTATIONS sets how many."""
    originals = [load(examples / f"{name}.onnxtxt").SerializeToString() for name in ("detector", "decoder")]
    outcomes = set()
    for seed in range(int(os.environ.get("FACTOID_MUTATIONS", 400))):
        rng = random.Random(seed)
        model = onnx.ModelProto.FromString(rng.choice(originals))
        for _ in range(rng.choice([1, 1, 2, 3])):
            mutate(model, rng)
        try:
            analysis = infer.analyze(model)
            _ = (
                analysis.annotated(),
                analysis.requirements,
                analysis.assumptions,
                analysis.gaps,
                analysis.false_declarations,
            )
            assert not [warning for warning in analysis.warnings if "failed" in warning], seed
            outcomes.add("inferred")
        except infer.FactoidError as error:
            outcomes.add(type(error).__name__)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert outcomes == {"inferred", "ModelError", "ConflictError"}


def test_calls_that_expand_without_measure_are_refused():
    header = '<domain: "my", opset_import: ["" : 21, "my" : 1]>'
    functions = [f"{header} F{i} (a) => (b) {{ t = my.F{i + 1}(a)  b = my.F{i + 1}(t) }}" for i in range(28)]
    text = " ".join(["g (float[n] x) => (y) { y = my.F0(x) }", *functions, f"{header} F28 (a) => (b) {{ b = Neg(a) }}"])
    with pytest.raises(infer.ModelError, match="expand to"):
        infer.analyze(parse(text))


def test_a_rank_that_keeps_doubling_becomes_unknown():
    model = parse(f"g (int64[n,n] t0) => (t40) {{ {' '.join(f't{i + 1} = Gather(t{i}, t{i})' for i in range(40))} }}")
    analysis = infer.analyze(model)
    assert (analysis.fact("t3").rank, analysis.fact("t40").rank) == (9, None)


def test_a_product_of_many_sums_is_not_multiplied_out():
    dims, pads = ",".join(f"n{i}" for i in range(30)), ",".join("1" * 60)
    analysis = infer.analyze(
        parse(f"g (float[{dims}] x) => (y) <int64[60] p = {{{pads}}}> {{ t = Pad(x, p)  y = Size(t) }}")
    )
    assert str(analysis.fact("y")) == "int64[]"
    assert analysis.size_in_bytes("t") is None


def test_a_size_that_keeps_doubling_stays_printable():
    assert len(str(infer.analyze(stack("t{j} = Concat <axis = 2> (t{i}, t{i})", 1000)).fact("t1000"))) < 200
