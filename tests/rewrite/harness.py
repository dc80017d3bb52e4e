"""ONNX Runtime as the judge of rewrites."""

import numpy as np
import onnx

import rewrite
from infer.dims import holds, parse_condition, symbols_of
from rewrite.driver.registry import all_rules, resolve
from rewrite.patch.definition import parse_example as parse
from tests.oracle import feeds, input_symbols, session, size_grid
from tests.versions import skip_on_older_runtime

SIZES = (0, 1, 2, 3, 5, 8)


def ops(model):
    """The operators of the main graph, in order."""
    return [node.op_type for node in model.graph.node if node.op_type != "Constant"]


def _runnable(model):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for output in copy.graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    return session(copy)


def _assumed(contract, sizes):
    conditions = map(parse_condition, contract.assumes)
    return all(holds(condition, sizes) for condition in conditions if symbols_of(condition) <= sizes.keys())


def _varied_integers(model):
    """0 and 1, which are valid as indices of most axes and still tell elements apart."""
    rng = np.random.default_rng(1)
    types = (onnx.TensorProto.INT64, onnx.TensorProto.INT32)
    names = [value.name for value in model.graph.input if value.type.tensor_type.elem_type in types]
    return dict.fromkeys(names, lambda shape, sizes: rng.integers(0, 2, shape))


def same_bits(a, b):
    """Any NaN stands for any other."""
    same_signs = (np.signbit(a) == np.signbit(b)) | np.isnan(a)
    return a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True) and bool(same_signs.all())


def assert_same(before, result, sizes=SIZES, given=None, tolerance=1e-4, may_change_opsets=False):
    """Wherever the original runs within the contract's assumptions, the result runs and gives the same."""
    after = result.model
    assert [value.name for value in after.graph.output] == [value.name for value in before.graph.output]
    assert may_change_opsets or after.opset_import == before.opset_import
    old, new, compared = _runnable(before), session(after), 0
    points = sizes if isinstance(sizes[0], dict) else size_grid(input_symbols(before), sizes, most=24)
    for point in points:
        inputs = feeds(before, point, _varied_integers(before) | (given or {}))
        try:
            expected = old.run(None, inputs)
        except Exception:
            continue
        if not _assumed(result.contract, point):
            continue
        for a, b in zip(expected, new.run(None, inputs)):
            assert (a.dtype, a.shape) == (b.dtype, b.shape), point
            if a.dtype.kind == "f":
                np.testing.assert_allclose(b, a, rtol=tolerance, atol=tolerance, err_msg=str(point))
            else:
                np.testing.assert_array_equal(b, a, err_msg=str(point))
            compared += 1
    if not compared:
        skip_on_older_runtime("it runs none of the inputs")
    assert compared, "the original ran at no size"


def optimized(model, *, sizes=SIZES, given=None, tolerance=1e-4, **options):
    """The result of `rewrite.run`, which was compared with the original and had no patch rejected."""
    model = parse(model) if isinstance(model, str) else model
    result = rewrite.run(model, **options)
    assert not result.rejected, result.rejected
    assert not [warning for warning in result.warnings if " failed" in warning]
    assert_same(model, result, sizes, given, tolerance, may_change_opsets=bool(options.get("target")))
    return result


def fires(rule, model, *, leaves=None, **options):
    """The rule, with only constant folding beside it, fires and keeps the results. `leaves` lists the operators."""
    name = getattr(rule, "name", rule)
    alone = {"passes": [rule, "fold_constants"], "target": options.pop("target", _target_of(rule))}
    result = optimized(model, **alone, **options)
    assert result.fired[name], rewrite.run(_model(model), **alone, explain=name).explanations
    if leaves is not None:
        assert ops(result.model) == (leaves.split() if isinstance(leaves, str) else leaves)
    return result


def misses(rule, model, **options):
    """The rule itself declines a model that runs, and the whole pipeline keeps that model's results."""
    target = options.pop("target", _target_of(rule))
    records = rewrite.run(_model(model), passes=[rule], target=target).records
    assert not records, records
    optimized(model, target=target, **options)


def rules_of(family):
    """The names of the built-in rules in one folder of the library."""
    return {rule.name for rule in all_rules() if rule.action.__module__.startswith(f"rewrite.rules.{family}.")}


def _target_of(rule):
    return getattr(resolve([rule])[0], "target", None)


def _model(model):
    return parse(model) if isinstance(model, str) else model
