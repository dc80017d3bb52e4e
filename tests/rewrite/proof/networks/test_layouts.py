"""Whole networks that share no names, and hold their tensors in other layouts."""

import numpy as np
import pytest

from rewrite.proof import verify
from tests.oracle import size_grid
from tests.rewrite.proof.audit import differs_at, unaided
from tests.rewrite.proof.pairs import model

LAYERS = 30
WEIGHTS = np.random.default_rng(0).standard_normal((LAYERS, 4, 4)).astype(np.float32) / 2
INPUT = "float[B,S,4] x"


def stored(weights):
    return {f"w{at}": ("float[4,4]", str(matrix.ravel().tolist())[1:-1]) for at, matrix in enumerate(weights)}


def network(prefix, start, product, end, weights):
    layers = [
        f"{prefix}p{at} = {product.format(x=f'{prefix}{at}', w=f'w{at}')} {prefix}t{at} = Tanh({prefix}p{at})"
        f" {prefix}{at + 1} = Add({prefix}t{at}, {prefix}{at})"
        for at in range(LAYERS)
    ]
    nodes = f"s = Shape(x) {prefix}0 = {start} {' '.join(layers)} y = {end.format(f'{prefix}{LAYERS}')}"
    return model(INPUT, nodes, flat=[-1, 4], **stored(weights))


def flattened(weights):
    return network("b", "Reshape(x, flat)", "Gemm<transB=1>({x}, {w})", "Reshape<allowzero=1>({}, s)", weights)


def transposed(weights):
    return network("b", "Transpose<perm=[0,2,1]>(x)", "MatMul({w}, {x})", "Transpose<perm=[0,2,1]>({})", weights)


@pytest.mark.parametrize("other", [flattened, transposed])
def test_layers_are_matched_up_to_their_layout(other):
    before, turned = network("a", "Identity(x)", "MatMul({x}, {w})", "Identity({})", WEIGHTS), WEIGHTS.swapaxes(1, 2)
    assert differs_at(before, other(turned), size_grid(["B", "S"], (2, 3), 2)) is None
    assert verify(before, other(turned), assume="B >= 1 and S >= 1")
    slipped = turned.copy()
    slipped[17, 1, 2] *= 1.00001
    assert not verify(before, other(slipped), assume="B >= 1 and S >= 1", trials=3)


def test_an_undecided_pair_is_told_how_it_differs():
    before = model(INPUT, "a = Abs(x) t = Add(a, e) y = Sqrt(t)", e=1e-12)
    assert "only the first model has Add" in unaided(before, model(INPUT, "a = Abs(x) y = Sqrt(a)")).reason
    reason = unaided(model(INPUT, "y = Mul(x, p)", p=1.25), model(INPUT, "y = Mul(x, q)", q=1)).reason
    assert "'q' differs from 'p' by up to a relative 2.0e-01" in reason


def test_a_difference_ahead_of_an_operator_without_semantics_is_not_blamed_on_it():
    before = model(INPUT, "a = Exp(x) t = Add(a, e) r = Sqrt(t) y = Hardmax(r)", e=1e-12)
    outcome = verify(before, model(INPUT, "a = Exp(x) r = Sqrt(a) y = Hardmax(r)"), trials=8)
    assert outcome.reason.startswith("'r'") and "only the first model has Add" in outcome.reason


def test_a_far_bound_on_an_image_does_not_keep_folded_weights_from_being_compared():
    """The bound makes the positions in the image countable, but there are too many to go through."""
    kernel, bias = np.linspace(-1, 1, 96 * 49, dtype=np.float32), np.linspace(0, 1, 96, dtype=np.float32)

    def layer(rest, factor):
        w, b = (str((array * np.float32(factor)).tolist())[1:-1] for array in (kernel, bias))
        conv = f"c = Conv<pads=[3,3,3,3], strides=[16,16], group=96>(x, w, b) {rest}"
        return model("float[N,96,H,W] x", conv, w=("float[96,1,7,7]", w), b=("float[96]", b), f=0.3)

    bounds = ["H <= 16777216", "W <= 16777216"]
    assert verify(layer("y = Mul(c, f)", 1), layer("y = Identity(c)", 0.3), assume=bounds).verdict == "proved"
