"""The bridges, and z3's audit of the normal form and of proofs."""

import ast
import operator

import sympy
import z3

from infer.dims import Expr, text, to_sympy, to_z3
from infer.dims.bounds import Bounds
from tests.infer.dims.trees import OPERATORS, Trees, cases, fold, meaningful


def floor(a, b):
    return z3.If(b > 0, a / b, -a / -b)


def as_written(source):
    """The z3 term of the source, with no simplification."""
    operators = OPERATORS | {ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.FloorDiv: floor}
    operators[ast.Mod] = lambda a, b: a - b * floor(a, b)
    functions = {"min": lambda a, b: z3.If(a < b, a, b), "max": lambda a, b: z3.If(a > b, a, b)}
    functions |= {name: getattr(z3, name) for name in ("Not", "And", "Or", "If")}
    return fold(source, lambda leaf: z3.Int(leaf) if isinstance(leaf, str) else z3.IntVal(leaf), operators, functions)


def audit(claims):
    verdicts = []
    for source, claim in claims:
        solver = z3.SimpleSolver()
        solver.set("rlimit", 100_000)
        solver.add(z3.Not(claim), *[z3.Int(name) >= 0 for name in "abc"])
        verdicts.append(solver.check())
        assert verdicts[-1] != z3.sat, (source, solver.model())
    assert verdicts.count(z3.unsat) > 0.9 * len(verdicts)


def test_z3_finds_normal_forms_equal_to_their_sources():
    trees = Trees(1, linear=True, broadcasts=False)
    items = cases(trees, Trees.dim, 120) + cases(trees, Trees.condition, 120)
    audit((source, as_written(source) == to_z3(item)) for source, item in items)


def test_z3_agrees_with_what_bounds_prove():
    bounds, dims = Bounds(), cases(Trees(2, linear=True, broadcasts=False), Trees.dim, 400)
    audit(
        (source, as_written(source) >= least)
        for source, dim in dims
        if isinstance(dim, Expr) and not dim.nonneg
        for least in [k for k in range(3, -6, -1) if bounds.nonneg(dim - k)][:1]
    )


def test_z3_terms_have_the_value_of_their_source():
    trees = Trees(3)
    for source, item in cases(trees, Trees.dim, 150) + cases(trees, Trees.condition, 80):
        for sizes, expected in meaningful(source, trees.points(3)):
            term = z3.substitute(to_z3(item), *[(z3.Int(name), z3.IntVal(size)) for name, size in sizes.items()])
            assert str(z3.simplify(term)) == str(expected), (source, sizes)


def test_sympy_terms_have_the_value_of_their_source():
    trees = Trees(4)
    for source, item in cases(trees, lambda t: t.dim(2), 80) + cases(trees, lambda t: t.condition(1), 40):
        term = to_sympy(item)
        for sizes, expected in meaningful(source, trees.points(3)):
            assert term.xreplace({s: sympy.Integer(sizes[s.name]) for s in term.free_symbols}) == expected, source


def test_sympify_reads_printed_dims():
    trees = Trees(5, broadcasts=False)
    for source, dim in cases(trees, lambda t: t.dim(2), 100):
        if " if " not in text(dim):
            term = sympy.sympify(text(dim))
            for sizes, expected in meaningful(source, trees.points(3)):
                assert term.xreplace({s: sympy.Integer(sizes[s.name]) for s in term.free_symbols}) == expected, source
