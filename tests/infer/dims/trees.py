"""Random expressions as Python source: Python itself gives their value, and the same source builds the dim."""

import ast
import operator
import os
import random
from functools import cache, reduce

from infer.dims import all_of, any_of, broadcast, eq, maximum, minimum, ne, negate, select, symbol

EFFORT = int(os.environ.get("FACTOID_TEST_EFFORT", "1"))
"""Multiplies the number of random cases."""

SIZES = (0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 16, 31, 32, 33, 100)
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: eq,
    ast.NotEq: ne,
}


class Trees(random.Random):
    def __init__(self, seed, names="abc", linear=False, broadcasts=True):
        super().__init__(seed)
        self.names, self.linear, self.broadcasts = names, linear, broadcasts

    def dim(self, depth=3):
        if depth == 0 or self.random() < 0.1:
            return self.choice(self.names) if self.random() < 0.75 else f"({self.randint(-3, 9)})"
        a, b, k = self.dim(depth - 1), self.dim(self.randrange(depth)), self.choice((1, 2, 2, 3, 4, 6, 8, -1, -2, -3))
        forms = [f"{a} + {b}", f"{a} - {b}", f"{a} + {k}", f"{k} * {a}", f"{a} // {k}", f"({a} + {k}) // 2"]
        forms = 2 * forms + [f"{a} % {k}", f"min({a}, {b})", f"max({a}, {b})", None]
        if not self.linear:
            forms += [f"{a} * {b}", f"{a} * {b}", f"{a} // {b}", f"{a} % {b}", f"{a} * {b} // {b}"]
        if self.broadcasts:
            forms.append(f"broadcast({a}, {b})")
        return f"({self.choice(forms) or f'{a} if {self.condition(depth - 1)} else {b}'})"

    def condition(self, depth=2):
        kind = self.random()
        if depth and kind < 0.2:
            return f"({self.condition(depth - 1)} {self.choice(('and', 'or', 'or'))} {self.condition(depth - 1)})"
        if depth and kind < 0.25:
            return f"(not {self.condition(depth)})"
        relation = self.choice(("<", "<=", ">", ">=", "==", "==", "!="))
        return f"({self.dim(depth)} {relation} {self.dim(self.randint(0, depth))})"

    def points(self, count):
        return [{name: self.choice(SIZES) for name in self.names} for _ in range(count)]


def _broadcast(*sizes):
    if min(sizes) < 0 or len(set(sizes) - {1}) > 1:
        raise ArithmeticError
    return min(set(sizes) - {1}, default=1)


@cache
def _compiled(source):
    return compile(source, "tree", "eval")


def value(source, sizes):
    """None where the expression has no meaning."""
    try:
        return eval(_compiled(source), {"broadcast": _broadcast}, sizes)
    except ArithmeticError:
        return None


def fold(source, leaf, operators, functions):
    def walk(node):
        match node:
            case ast.Constant():
                return leaf(node.value)
            case ast.Name():
                return leaf(node.id)
            case ast.UnaryOp(op=ast.USub()):
                return -walk(node.operand)
            case ast.UnaryOp():
                return functions["Not"](walk(node.operand))
            case ast.BinOp():
                return operators[type(node.op)](walk(node.left), walk(node.right))
            case ast.Compare():
                return operators[type(node.ops[0])](walk(node.left), walk(node.comparators[0]))
            case ast.BoolOp():
                return functions[type(node.op).__name__](*map(walk, node.values))
            case ast.Call():
                return reduce(functions[node.func.id], map(walk, node.args))
        return functions["If"](walk(node.test), walk(node.body), walk(node.orelse))

    return walk(ast.parse(source, mode="eval").body)


def build(source):
    """The dim or the condition; None if it divides by the constant 0."""
    functions = {"min": minimum, "max": maximum, "broadcast": broadcast}
    functions |= {"Not": negate, "And": all_of, "Or": any_of, "If": select}
    try:
        return fold(source, lambda leaf: symbol(leaf) if isinstance(leaf, str) else leaf, OPERATORS, functions)
    except ZeroDivisionError:
        return None


def cases(trees, make, count):
    """Pairs of a source and what it builds."""
    sources = [make(trees) for _ in range(count * EFFORT)]
    return [(source, built) for source in sources if (built := build(source)) is not None]


def meaningful(source, points):
    """Pairs of sizes and the value there."""
    return [(sizes, result) for sizes in points if (result := value(source, sizes)) is not None]
