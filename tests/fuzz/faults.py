"""Holding all that factoid says of a model against real runs."""

import random
from typing import NamedTuple

import numpy as np
import onnx

import infer
from infer.constraints.store import Assumed
from infer.dims import Condition, Expr, evaluate, holds, symbols_of
from infer.facts import InferenceFact
from tests.oracle import bind_symbols, exposed, feeds, input_symbols, meets, session

from .builder import type_of
from .written import refusals


class Fault(NamedTuple):
    kind: str
    view: str
    """What factoid was told of the model."""
    detail: str


class Run(NamedTuple):
    sizes: dict
    values: dict


def real_runs(model, points):
    """The successful ones, with the value of every tensor."""
    try:
        runner = session(exposed(model))
    except Exception:
        return []
    names, symbols, runs = [output.name for output in runner.get_outputs()], input_symbols(model), []
    for sizes in points:
        inputs = feeds(model, sizes)
        try:
            results = runner.run(None, inputs)
        except Exception:
            continue
        runs.append(Run({name: sizes[name] for name in symbols}, {**inputs, **dict(zip(names, results))}))
    return runs


def find_faults(model, runs, seed=0):
    """Choices hang on the seed and on names alone, so they stay the same while a model shrinks."""
    if not runs:
        return
    bare = _copy(model)
    for output in bare.graph.output:
        output.ClearField("type")
    yield from _judge("declared", bare, runs)
    yield from _order_faults(bare, seed)
    yield from _judge("erased", with_dims_erased(bare, seed), runs)
    for run in sorted(runs, key=lambda run: _dice(seed, sorted(run.sizes.items())).random())[:2]:
        yield from _judge("fixed", with_fixed_sizes(bare, run), [run])
        yield from _judge("backward", with_dims_erased(bare, seed + 1), [run], facts=_observed(model, run, seed))
        yield from (Fault("refusal", view, detail) for view, detail in refusals(model, run.sizes))


def _dice(seed, subject):
    return random.Random(f"{seed} {subject}")


def _copy(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def with_dims_erased(model, seed):
    copy = _copy(model)
    for value in copy.graph.input:
        rng, declared = _dice(seed, value.name), value.type.tensor_type
        if rng.random() < 0.4:
            declared.ClearField("shape")
        for dim in declared.shape.dim:
            if rng.random() < 0.5:
                dim.Clear()
    return copy


def with_fixed_sizes(model, run):
    copy = _copy(model)
    for value in copy.graph.input:
        for dim, size in zip(value.type.tensor_type.shape.dim, run.values[value.name].shape):
            dim.dim_value = size
    return copy


def _observed(model, run, seed):
    """The real shapes of some computed tensors."""
    names = [name for node in model.graph.node for name in node.output if _dice(seed, name).random() < 0.4]
    arrays = {name: run.values[name] for name in names if isinstance(run.values[name], np.ndarray)}
    return {name: InferenceFact.of(array.dtype, array.shape) for name, array in arrays.items()}


def _is_empty(run):
    return any(isinstance(value, np.ndarray) and not value.size for value in run.values.values())


def _judge(view, model, runs, **told):
    told_text = "".join(f"\n  told {name}: {fact}" for name, fact in told.get("facts", {}).items())
    if view in ("erased", "backward"):
        told_text += "".join(f"\n  input {onnx.helper.printable_value_info(value)}" for value in model.graph.input)
    try:
        analysis = infer.analyze(model, **told)
        facts = {name: analysis.fact(name) for name in runs[0].values}
        requirements, assumptions = analysis.requirements, analysis.assumptions
    except infer.ConflictError as error:
        if filled := [run for run in runs if not _is_empty(run)]:
            yield Fault("conflict", view, f"it runs at {filled[0].sizes}, yet: {error}{told_text}")
        return
    except Exception as error:
        yield Fault("exception", view, f"{type(error).__name__}: {error}{told_text}")
        return
    yield from (Fault("warning", view, text + told_text) for text in analysis.warnings if "failed" in text)
    for run in runs:
        sizes = bind_symbols(facts, run.values, run.sizes)

        def verdicts(conditions, sizes=sizes):
            return {c: holds(c.condition, sizes) for c in conditions if symbols_of(c.condition) <= sizes.keys()}

        # An assumption on a size that no tensor shows cannot be checked, and so the run cannot be judged.
        if sum(verdicts(assumptions).values()) < len(set(assumptions)):
            continue
        if _is_empty(run) and any(a.condition is True and a.reason == Assumed.EMPTY for a in assumptions):
            continue
        for broken in (requirement for requirement, met in verdicts(requirements).items() if not met):
            yield Fault("requirement", view, f"it runs at {sizes}, yet {broken.op_type} requires {broken}{told_text}")
        for name, actual in run.values.items():
            if not _plainly_meets(facts[name], actual, sizes) and not meets(facts[name], actual, sizes):
                real = f"{list(actual.shape)} {actual.ravel()[:8]}" if isinstance(actual, np.ndarray) else "otherwise"
                yield Fault("fact", view, f"at {sizes}, {name} is {real}, not {facts[name]}{told_text}")
                break


def _plainly_meets(fact, actual, sizes):
    """A short cut for the usual case. False says nothing."""
    if not isinstance(fact, InferenceFact) or not isinstance(actual, np.ndarray) or fact.dtype != type_of(actual.dtype):
        return False

    def numbers(items):
        return [evaluate(item, sizes) if isinstance(item, Expr | Condition) else item for item in items]

    try:
        shaped = fact.dims is not None and numbers(fact.dims) == list(actual.shape)
        listed = fact.value.elements is None or numbers(fact.value.elements) == actual.ravel().tolist()
        return shaped and listed and (fact.value.fill is None or (actual == numbers([fact.value.fill])[0]).all())
    except (KeyError, ArithmeticError):
        return False


def _order_faults(model, seed):
    shuffled = _copy(model)
    shuffled.graph.node.sort(key=lambda node: _dice(seed, node.output[0]).random())
    try:
        first, second = infer.analyze(model), infer.analyze(shuffled)
    except Exception:
        return  # `_judge` tells whether that is a fault.
    for name in (name for node in model.graph.node for name in node.output):
        if first.fact(name) != second.fact(name):
            yield Fault("order", "shuffled", f"{name} is {first.fact(name)}, or else {second.fact(name)}")
