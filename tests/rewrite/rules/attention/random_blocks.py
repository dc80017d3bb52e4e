"""Attention blocks whose sizes, layout, scale and masks are drawn at random, and inputs that reach their corners."""

from itertools import count

import numpy as np
import onnx

from tests.rewrite.rules.attention.spellings import LOWEST

_MASK = {
    "pattern": [None, None, "padding", "padding", "pairs", "queries", "heads", "keys", "causal", "causal", "earlier",
                "top left", "window", "stored", "slopes", "given"],
    "way": ["add", "add", "subtract", "multiply", "replace", "replace where not"],
    "fill": [LOWEST, LOWEST, "-inf", "-inf", -1e4, -1e9, -1e30, -2e38, -50.0],
}  # fmt: skip
CHOICES = {
    "B": ["B", "B", "B", 1, 4],
    "S": ["S", "S", "S", 1, 3],
    "T": [None, None, None, "T", 1, 5],
    "P": [None, None, None, "P", "P", 0, 2],
    "heads": [(1, 1), (2, 2), (4, 4), (4, 2), (4, 1)],
    "features": [(4, 4), (4, 4), (2, 3), (1, 1)],
    "layout": ["projected", "projected", "split", "sequence first", "one tensor"],
    "repeat": ["Expand", "Expand", "Tile", "in turns"],
    "product": ["MatMul", "MatMul", "MatMul", "Einsum", "folded", "Attention"],
    "scaled": [None, "q", "k", "qk", "scores", "scores", "masked"],
    "scale": [0.5, 0.5, 0.51, 0.3, 2.0],
    "attributes": ["", "is_causal=1", "scale=0.3", "softcap=2.0", "is_causal=1, scale=0.7", "softmax_precision=1"],
    "guard": [False, True],
    "joined": [True, True, False],
    "place": ["graph"] * 6 + ["If", "Loop", "function"],
    "opset": [17, 23],
    **{f"{name}{at}": values for name, values in _MASK.items() for at in (1, 2)},
    "pattern2": _MASK["pattern"] + [None] * 12,
}


def random_choices(rng):
    return {name: rng.choice(values) for name, values in CHOICES.items()}


class BlockWriter:
    """Writes the model that some `CHOICES` describe, in the text syntax."""

    def __init__(self, choices):
        self.choices, self.inputs, self.lines, self.outputs, self._numbers = choices, {}, [], [], count()
        (self.heads, self.shared), (size, width) = choices["heads"], choices["features"]
        is_one = choices["layout"] == "one tensor"
        self.shared, width = (self.heads, size) if is_one else (self.shared, width)
        fresh = choices["S"] if is_one else choices["T"] or choices["S"]
        self.total = fresh if choices["P"] is None else "L"
        q = self._split("q", self.heads, choices["S"], size)
        k, v = (
            self._cached(name, q if is_one else self._split(name, self.shared, fresh, last), last)
            for name, last in (("k", size), ("v", width))
        )
        self.batch, self.queries, self.keys = self._dim(q, 0), self._dim(q, 2), self._dim(k, 2)
        q, k = self._scaled(q, "q", "qk"), self._scaled(k, "k", "qk")
        k, v = self._repeated(k, size), self._repeated(v, width)
        y = self._node(q, k, v) if choices["product"] == "Attention" else self._block(q, k, v, size, width)
        if choices["joined"]:
            y = self._reshaped(self.add("Transpose<perm=[0,2,1,3]>", y), 0, 0, self.heads * width)
        self.outputs.append(y)

    def add(self, operator, *inputs):
        self.lines.append(f"{(name := f't{next(self._numbers)}')} = {operator}({', '.join(inputs)})")
        return name

    def model(self):
        place, opset = self.choices["place"], 23 if self.choices["product"] == "Attention" else self.choices["opset"]
        inner, outer = ", ".join(self.outputs), ", ".join(f"y{at}" for at in range(len(self.outputs)))
        inputs, nodes, function = dict(self.inputs), "\n".join(self.lines), ""
        typed = ", ".join(f"float[] {name}" for name in self.outputs)
        if place == "If":
            inputs["go"] = "bool"
            other = ", ".join(f"float[] z{name}" for name in self.outputs)
            copies = " ".join(f"z{name} = Identity(q)" for name in self.outputs)
            branches = f"then_branch=a () => ({typed}) {{ {nodes} }}, else_branch=b () => ({other}) {{ {copies} }}"
            nodes = f"{outer} = If<{branches}>(go)"
        elif place == "Loop":
            body = f"b (int64 i, bool go) => (bool on, {typed}) {{ on = Identity(go) {nodes} }}"
            nodes = f'n = Constant<value_int=2>() {outer} = Loop<body={body}>(n, "")'
        elif place == "function":
            arguments = ", ".join(inputs)
            function = f'<domain: "local", opset_import: ["": {opset}]> Block ({arguments}) => ({inner}) {{ {nodes} }}'
            nodes = f"{outer} = local.Block({arguments})"
        else:
            nodes += "".join(f" y{at} = Identity({name})" for at, name in enumerate(self.outputs))
        declared = ", ".join(f"{kind} {name}" for name, kind in inputs.items())
        results = ", ".join(f"float[] {name}" for name in outer.split(", "))
        imports = f'"": {opset}' + ', "local": 1' * bool(function)
        header = f"<ir_version: 10, opset_import: [{imports}]>"
        return onnx.parser.parse_model(f"{header} g ({declared}) => ({results}) {{ {nodes} }} {function}")

    def _input(self, name, kind, *dims):
        self.inputs[name] = f"{kind}[{','.join(map(str, dims))}]"
        return name

    def _float(self, number):
        return self.add(f"Constant<value = float {{{number}}}>")

    def _ints(self, *numbers):
        return self.add(f"Constant<value_ints={list(numbers)}>")

    def _dim(self, x, axis):
        return self.add(f"Shape<start={axis}, end={axis + 1}>", x)

    def _shape(self, *dims):
        return self.add("Concat<axis=0>", *[self._ints(dim) if isinstance(dim, int) else dim for dim in dims])

    def _reshaped(self, x, *dims):
        return self.add("Reshape", x, self._shape(*dims))

    def _split(self, name, heads, length, size):
        batch, layout = self.choices["B"], self.choices["layout"]
        if layout == "split":
            return self._input(name, "float", batch, heads, length, size)
        dims, perm = ((length, batch), "1,2,0,3") if layout == "sequence first" else ((batch, length), "0,2,1,3")
        apart = self._reshaped(self._input(name, "float", *dims, heads * size), 0, 0, heads, size)
        return self.add(f"Transpose<perm=[{perm}]>", apart)

    def _cached(self, name, x, size):
        if self.choices["P"] is None:
            return x
        past = self._input(f"past_{name}", "float", self.choices["B"], self.shared, self.choices["P"], size)
        self.outputs.append(self.add("Concat<axis=2>", past, x))
        return self.outputs[-1]

    def _scaled(self, x, *places):
        return self.add("Mul", x, self._float(self.choices["scale"])) if self.choices["scaled"] in places else x

    def _repeated(self, x, size):
        way, copies = self.choices["repeat"], [1] * 5
        if self.shared == self.heads:
            return x
        axis = 1 if way == "in turns" else 2
        copies[axis] = self.heads // self.shared
        single = self.add("Unsqueeze", x, self._ints(axis))
        wide = self.add("Tile" if way == "Tile" else "Expand", single, self._ints(*copies))
        return self._reshaped(wide, self.batch, self.heads, self.keys, size)

    def _node(self, q, k, v):
        attributes, pattern, masks = self.choices["attributes"], self.choices["pattern1"], []
        if pattern:
            is_boolean = self.choices["way1"].startswith("replace") and pattern not in ("slopes", "given")
            mask = self._kept(pattern) if is_boolean else self._masked(self._float(0), 1)
            masks.append(self.add("Expand", mask, self._shape(self.queries, self.keys)))
        return self.add(f"Attention<{attributes}>" if attributes else "Attention", q, k, v, *masks)

    def _block(self, q, k, v, size, width):
        product, apart = self.choices["product"], (self.batch, self.heads, self.queries)
        if product == "Einsum":
            scores = self.add('Einsum<equation="bhqd,bhkd->bhqk">', q, k)
        elif product == "folded":
            q, k = self._reshaped(q, -1, self.queries, size), self._reshaped(k, -1, self.keys, size)
            scores = self._reshaped(self.add("MatMul", q, self.add("Transpose<perm=[0,2,1]>", k)), *apart, self.keys)
        else:
            scores = self.add("MatMul", q, self.add("Transpose<perm=[0,1,3,2]>", k))
        masked = self._masked(self._masked(self._scaled(scores, "scores"), 1), 2)
        weights = self.add("Softmax<axis=-1>", self._scaled(masked, "masked"))
        if self.choices["guard"]:
            weights = self.add("Where", self.add("IsNaN", weights), self._float(0), weights)
        if product != "folded":
            return self.add('Einsum<equation="bhqk,bhkd->bhqd">' if product == "Einsum" else "MatMul", weights, v)
        weights, v = self._reshaped(weights, -1, self.queries, self.keys), self._reshaped(v, -1, self.keys, width)
        return self._reshaped(self.add("MatMul", weights, v), *apart, width)

    def _masked(self, scores, at):
        pattern, way, fill = (self.choices[f"{name}{at}"] for name in _MASK)
        if pattern is None:
            return scores
        if pattern == "given":
            return self.add("Add", scores, self._input("bias", "float", 1, 1, self.choices["S"], self.total))
        if pattern == "slopes":
            return self.add("Add", self.add("Mul", self.add("Cast<to=1>", self._gaps()), self._float(0.25)), scores)
        kept = self._kept(pattern)
        if way == "replace":
            return self.add("Where", kept, scores, self._float(fill))
        if way == "replace where not":
            return self.add("Where", self.add("Not", kept), self._float(fill), scores)
        if way == "add" or fill == "-inf":
            return self.add("Add", scores, self.add("Where", kept, self._float(0), self._float(fill)))
        gone = self.add("Sub", self._float(1), self.add("Cast<to=1>", kept))
        if way == "subtract":
            return self.add("Sub", scores, self.add("Mul", gone, self._float(-float(fill))))
        return self.add("Add", scores, self.add("Mul", gone, self._float(fill)))

    def _gaps(self, from_the_end=True):
        """How far each key is ahead of each query."""
        zero, one = (self.add(f"Constant<value_int={number}>") for number in (0, 1))
        rows, columns = (self.add("Range", zero, self.add("Squeeze", dim), one) for dim in (self.queries, self.keys))
        rows = self.add("Add", rows, self.add("Sub", self.keys, self.queries)) if from_the_end else rows
        return self.add("Sub", columns, self.add("Unsqueeze", rows, self._ints(1)))

    def _kept(self, pattern):
        batch, length = self.choices["B"], self.choices["S"]
        given = {
            "pairs": (batch, 1, length, self.total),
            "queries": (batch, 1, length, 1),
            "heads": (self.heads, 1, self.total),
            "keys": (self.total,),
        }
        if pattern in given:
            return self._input(pattern, "bool", *given[pattern])
        if pattern == "padding":
            flags = self.add("Unsqueeze", self._input(pattern, "int64", batch, self.total), self._ints(1, 2))
            return self.add("Cast<to=9>", flags)
        if pattern == "stored":
            flags = ", ".join(map(str, np.tri(12, dtype=int).ravel()))
            starts = self._shape(self.add("Sub", self.keys, self.queries), 0)
            triangle = self.add(f"Constant<value = bool[12,12] {{{flags}}}>")
            return self.add("Slice", triangle, starts, self._shape(self.keys, self.keys))
        gaps = self._gaps(pattern != "top left")
        seen = self.add("Less", gaps, self._ints(0 if pattern == "earlier" else 1))
        return self.add("And", seen, self.add("Greater", gaps, self._ints(-2))) if pattern == "window" else seen


def corner_inputs(model, choices, rng):
    """Pairs of sizes and inputs. Masks hide whole rows, or pad on the left, or are drawn at random."""
    for batch, length, fresh, past in ((4, 4, 6, 0), (4, 1, 3, 3), (1, 3, 2, 2), (2, 1, 1, 0), (2, 3, 1, 1)):
        sizes = {"B": batch, "S": length, "T": fresh, "P": past}
        keys = choices["S"] if choices["layout"] == "one tensor" else choices["T"] or choices["S"]
        sizes["L"] = sum(sizes.get(size, size) for size in (keys, choices["P"] or 0))
        yield sizes, {value.name: _drawn(value, sizes, rng) for value in model.graph.input}


def _drawn(value, sizes, rng):
    kind = value.type.tensor_type
    shape = [sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in kind.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    if not shape:
        return np.array(True)
    if dtype == np.float32:
        return rng.standard_normal(shape, np.float32)
    first = rng.choice([0, shape[-1] // 2, shape[-1]], [*shape[:-1], 1])
    return ((np.arange(shape[-1]) >= first) & (rng.random(shape) < rng.choice([0.7, 1]))).astype(dtype)
