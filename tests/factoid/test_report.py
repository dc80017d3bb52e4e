"""The report in a real browser."""

import json
import re
from dataclasses import replace
from itertools import pairwise

import onnx
import pytest
from onnx import helper
from selenium.webdriver import Keys

import factoid as api
from tests.factoid.browser import NARROW, WIDE, chromium
from tests.oracle import parse

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!--$style [0] = #1 is"
PICKER = """
picker (float[batch,seq,32] hidden, float[batch,4,seq,32] heads, float[batch,seq] scores, int64 stop)
    => (float[batch,seq,31] active, float[?] odd, float[?] after)
<int64[1] last = {-9223372036854775807}, float[3] scale = {12345.678, 0.1, 1e-7}, double precise = {0.123456789012},
 int64[12] table = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 777}, int64 zero = {0}, int64 one = {1}>
{
  active = Relu(hidden)
  ["/encoder/layer.0/attention/self/Transpose"] "/encoder/layer.0/attention/self/Transpose_output_0" = Transpose(heads)
  steps = Range(zero, stop, one)
  length = Shape(steps)
  not_nonzero = Neg(scores)
  where = NonZero(scores)
  pairs = Transpose(where)
  again = NonZero(hidden)
  odd = custom.Mystery(scores)
  lost = custom.Mystery(hidden)
  after = Relu(odd)
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def page(browser):
    """No test may leave an error in the console, or make the page fetch anything."""
    yield browser
    assert not browser.browser.get_log("browser")
    assert browser.run("return performance.getEntriesByType('resource').length") == 0


@pytest.fixture
def show(page, factoid, tmp_path):
    """Runs a command with `--report`, opens the page, and gives what the command printed."""

    def run(*words, status=0, width=WIDE):
        done = factoid(*words, "--report", tmp_path / "report.html")
        assert done.exit_code == status, done.output
        page.open(tmp_path / "report.html", width)
        return done.stdout

    return run


@pytest.fixture(scope="module")
def picker(tmp_path_factory):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18, "custom" : 1]>{PICKER}')
    api.write_report(model, path := tmp_path_factory.mktemp("report") / "picker.html")
    return path


def saved(tmp_path, model):
    onnx.save(model, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def chain(tmp_path, names, op_type="Relu", **attributes):
    nodes = [helper.make_node(op_type, [a], [b], name=b, **attributes) for a, b in pairwise(names)]
    inputs = [helper.make_tensor_value_info(names[0], onnx.TensorProto.FLOAT, [1, 1, "n"])]
    graph = helper.make_graph(nodes, "g", inputs, [onnx.ValueInfoProto(name=names[-1])])
    return saved(tmp_path, helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]))


def test_findings_come_first_with_their_remedy(page, show, factoid, examples):
    model = examples / "checking" / "frozen.onnxtxt"
    show("infer", model)
    (finding,) = json.loads(factoid("check", model, "--json").stdout)["findings"]
    assert page.texts("main h2")[0] == "Export check"
    assert page.text("#export-check .verdict") == "failed: 1 finding"
    assert page.rows("#export-check")[0][0] == "frozen-size:batch"
    assert finding["message"] in page.rows("#export-check")[0][1]
    assert page.texts("#export-check code") == ["factoid free frozen.onnxtxt -o frozen.free.onnx"]


def test_statements_are_shown(page, show, examples):
    show("infer", examples / "detector.onnxtxt", "--assume", "height <= 100", "--set", "batch=2")
    assert [row[0] for row in page.rows("#statements")] == ["--set batch=2", "--assume 'height <= 100'"]


def test_a_rewrite_shows_the_contract_that_the_terminal_prints(page, show, examples, tmp_path):
    printed = show("rewrite", examples / "squares.onnxtxt", "--assume", "rows <= 100", "-o", tmp_path / "out.onnx")
    contract = re.search(r"Input contract\n((?:  .*\n)+)", printed)[1]
    assert page.rows("#input-contract") == [line.split(None, 1) for line in contract.splitlines()]
    assert ["assumes", "rows <= 100"] in page.rows("#input-contract")
    assert page.text("h1") == "Rewrite of squares.onnxtxt"
    assert {row[-1] for row in page.rows("#patches")} == {"not proved"}
    show("infer", tmp_path / "out.onnx")
    assert page.rows("#statements") == [["rows <= 100", "the model's contract"]]


@pytest.mark.parametrize(
    ("words", "failure", "detail"),
    [
        (["--plugin", "wrong_rule.py", "--check"], "The check failed", "Check: different; 'y' was"),
        (["--static"], "The model is not static", "add --set rows="),
    ],
)
def test_a_rewrite_that_fails_does_not_look_like_success(page, python, examples, tmp_path, words, failure, detail):
    outputs = "-o", tmp_path / "out.onnx", "--report", tmp_path / "report.html"
    assert python("-m", "factoid", "rewrite", "squares.onnxtxt", *words, *outputs, cwd=examples).returncode == 1
    assert not (tmp_path / "out.onnx").exists()
    page.open(tmp_path / "report.html")
    assert page.text("#cards section:first-child .verdict") == f"{failure}, and nothing was written."
    assert detail in page.text("#rewrite")
    assert not page.texts(".good")


def test_patches_have_totals_verdicts_and_what_they_replaced(page, show, tmp_path):
    text = """g (float[n,2] x) => (y) <float two = {2}, float three = {3}> {
        [first] a = Neg(x)  [second] b = Neg(a)  [twice] c = Mul(b, two)  [thrice] y = Mul(c, three) }"""
    show("rewrite", saved(tmp_path, parse(text)), "--prove")
    assert page.rows("#operators") == [["all", "4", "1"], ["Neg", "2", "0"], ["Mul", "2", "1"]]
    patches = {row[1]: row for row in page.rows("#patches")}
    rule, _, by, verdict = patches["Neg 'first'\nNeg 'second'"]
    assert (by, verdict) == ("'x'", "proved: exact")
    assert patches["Mul 'twice'\nMul 'thrice'"][3].startswith("proved: over the reals")
    totals = {row[0]: row[1:] for row in page.rows("#patches-by-rule")}
    assert totals[rule] == ["1", "1 proved: exact"]
    assert sum(int(line.split()[0]) for line in totals["all"][1].splitlines()) == int(totals["all"][0]) == len(patches)
    page.click("#patches-by-rule button", rule)
    assert [row[0] for row in page.rows("#patches")] == [rule]


@pytest.mark.parametrize(("prove", "verdict"), [(True, "not proved: undecided; "), ("strict", "rejected: unknown: ")])
def test_an_undecided_proof_says_why(page, tmp_path, prove, verdict):
    @api.rule(api.Call("Det", api.Call("Transpose", api.Any("x"))), registered=False)
    def determinant_of_transpose(m, new):
        return new.Det(m["x"])

    model = parse("g (float[3,3] x) => (y) { t = Transpose(x)  y = Det(t) }")
    result = api.rewrite(model, passes=[determinant_of_transpose], prove=prove)
    api.write_report(result, tmp_path / "report.html")
    page.open(tmp_path / "report.html")
    assert page.texts("#rewrite .open") == ["Proved 0 of 1 patch, 1 unknown"]
    (row,) = page.rows("#patches")
    assert row[3] == verdict + result.records[0].verdict.detail


def test_a_rewrite_that_cannot_run_still_has_a_page(page, tmp_path):
    result = api.rewrite(parse("g (float[2] x, float[3] z) => (y) { y = Relu(x) }"))
    broken = parse("g (float[2] x, float[3] z) => (y) { y = Add(x, z) }")
    api.write_report(replace(result, model=broken), tmp_path / "report.html")
    assert page.open(tmp_path / "report.html").text("#rewrite .bad").startswith("The rewritten model cannot be")
    assert page.text("#known") == "3 of 3 tensors of the original model fully known"


def test_constants_keep_their_digits(page, picker):
    facts = {row[0]: row[2] for row in page.open(picker).rows("#tensors")}
    assert facts["last"] == "int64[1] = [-9223372036854775807]"
    assert facts["scale"] == "float32[3] = [12345.678, 0.1, 1e-07]"
    assert facts["precise"] == "float64[] = [0.123456789012]"
    page.click("#tensors button", "4 more")
    assert f"int64[12] = {[*range(11), 777]}" in page.texts("#tensors td")


def test_false_declarations_and_unknown_dims(page, picker):
    page.open(picker)
    assert page.rows("#declarations-that-do-not-hold") == [
        ["active", "float32[batch, seq, 31]", "float32[batch, seq, 32]"]
    ]
    assert "false-declaration:active" in page.texts("#export-check td")
    assert {row[1]: row[0] for row in page.rows("#not-fully-known")} == {"odd": "2", "lost": "1"}
    page.element("#unknown").click()
    assert sorted(page.tensors()) == ["after", "lost", "odd"]
    for name in ("after", "lost"):
        page.search(name)
        page.element("#tensors .dim").click()
        assert page.text("#chosen").startswith(name)
        assert "no rule for custom::Mystery" in page.text("#remark")


def test_cost_is_plotted_against_a_chosen_size_at_valid_sizes_only(page, show, tmp_path):
    text = """g (float[batch,seq,8] x, float[8,5] w) => (y) <int64[3] thirds = {0, 3, -1}> {
        product = MatMul(x, w)  y = Reshape(product, thirds) }"""
    show("infer", saved(tmp_path, parse(text)), "--assume", "seq <= 1000", width=NARROW)
    assert page.rows("#figures")[0][:2] == ["macs", "40*batch*seq"]
    page.element("#points summary").click()
    points = [[int(re.sub(r"\D", "", cell)) for cell in row] for row in page.rows("#points")]
    assert (points[0][0], points[-1][0]) == (3, 999)
    for seq, batch, macs, peak in points:
        assert (seq % 3, batch, macs) == (0, 1, seq * 8 * 5)
        assert peak == 4 * (seq * 8 + 8 * 5 + seq * 5)
    dots = page.run("return [...document.querySelectorAll('#cost figure:first-child circle')].map(e => e.getBBox())")
    assert len(dots) == len(points) > 5
    assert all(a["x"] < b["x"] and a["y"] > b["y"] for a, b in pairwise(dots))
    assert not page.unreadable("#cost")
    page.element("#size").send_keys("batch")
    page.browser.refresh()
    assert page.texts("#cost figure:first-child title")[1] == "20.6 k at batch=2, seq=258"


def test_a_cost_that_is_not_exact_says_so(page, picker):
    assert page.open(picker).rows("#figures")[0][2] == "at least"
    assert "Mystery" in page.text("#what-the-cost-leaves-out-or-bounds")


def test_search_finds_what_rows_show(page, picker):
    page.open(picker)
    assert page.search("float32[batch, seq, 32]") == page.search("float32[batch,seq,32]") == ["hidden", "active"]
    assert page.text("#found") == "2 of 21 tensors"
    assert page.search("NonZero") == ["again", "where"]
    assert page.search("nonzero") == ["again", "where", "not_nonzero", "pairs"]
    assert page.text("#found") == "4 of 21 tensors; first the 2 made by NonZero"
    assert page.search("range_0") == ["steps", "length"]
    assert page.search("RELU batch") == ["active"]
    assert page.search("777") == ["table"]
    assert "777]" in page.text("#tensors")
    assert page.search("nothing like it") == []


def test_a_size_that_depends_on_data_leads_to_its_tensors(page, picker):
    page.open(picker).click("#sizes-that-depend-on-the-data button", "nonzero_1")
    assert page.tensors() == ["where", "pairs"]
    assert page.focus().startswith("where")
    assert page.search("size:nonzero_") == []


def test_a_requirement_leads_to_the_chain_of_why_and_a_step_to_its_row(page, show, factoid, examples):
    model, condition = examples / "detector.onnxtxt", "height % 8 == 0 or height % 8 >= 5"
    show("infer", model)
    page.click("#requirements button", condition)
    printed = [line.strip() for line in factoid("why", model, condition).stdout.splitlines()]
    assert page.steps() == [(claim.split(None, 1)[1], source) for claim, source in zip(printed[::2], printed[1::2])]
    page.click("#drawing .claim", "quarter[2]")
    assert page.tensors()[0] == "quarter"
    assert page.focus().startswith("quarter")


def test_limits_on_values_and_on_sizes_that_depend_on_data(page, show, factoid, tmp_path):
    text = """g (int64[n] ids, float[10,4] table, float[m] scores) => (rows, best, at) <int64[1] k = {3}> {
        [lookup] rows = Gather(table, ids)  found = NonZero(scores)  [top] best, at = TopK(found, k) }"""
    show("infer", model := saved(tmp_path, parse(text)))
    assert page.rows("#limits-on-values")[0][:2] == ["0 <= ids <= 9", "Gather 'lookup'"]
    assert page.rows("#required-of-those-sizes") == [["nonzero_0 >= 3", "TopK 'top'"]]
    page.click("#limits-on-values button", "0 <= ids")
    steps = json.loads(factoid("why", model, "0 <= ids <= 9", "--json").stdout)["steps"]
    assert [claim for claim, _ in page.steps()] == [step["claim"] for step in steps]
    page.element("#drawing li:last-child .claim").click()
    assert page.tensors()[0] == "ids"
    page.click("#required-of-those-sizes button", "nonzero_0")
    assert "TopK" in page.text("#why")


def test_a_step_in_a_branch_leads_to_the_tensor_of_that_branch(page, show, tmp_path):
    text = """g (float[n] x, bool c) => (y) { [choice] y = If(c) <
        then_branch = a () => (out) { [double] out = Concat <axis = 0> (x, x) },
        else_branch = b () => (out) { [triple] out = Concat <axis = 0> (x, x, x) }> }"""
    show("infer", saved(tmp_path, parse(text)))
    page.click("#tensors .dim", "3*n")
    page.click("#drawing .claim", "out[0]")
    assert page.tensors() == ["choice/else_branch/out"]


def test_a_drawing_is_whole_and_ends_at_the_dim_that_was_clicked(page, show, tmp_path):
    names = [f"/backbone/stage.{index}/downsample/pooling/MaxPool_output_0" for index in range(61)]
    model = onnx.load(chain(tmp_path, names, "MaxPool", kernel_shape=[2]))
    model.graph.node.append(helper.make_node("Concat", [names[0], names[-1]], ["joined"], axis=2))
    model.graph.node.append(helper.make_node("Relu", ["joined"], ["active"]))
    show("infer", saved(tmp_path, model))
    page.search("active")
    page.click("#tensors .dim", "2*n")
    claims = [claim for claim, _ in page.steps()]
    assert claims[1:61] == [f"{name}[2] = n - {index}" for index, name in enumerate(names) if index]
    assert claims[-1] == page.texts("#chosen")[0] == "active[2] = 2*n - 60"
    assert sorted(re.findall(r"#\d+", page.steps()[-2][1])) == ["#1", "#61"]
    assert len(page.texts("#drawing .arc")) == 1
    assert re.search("#2 stands for .* arrow", page.text("#key"))
    assert not page.unreadable("#why")
    page.click("#drawing .source button", "#61")
    assert page.focus().startswith(f"#61{names[-1]}")


def test_back_and_a_reload_keep_the_box_and_the_rows_together(page, picker):
    def shown():
        return page.element("#search").get_property("value"), page.element("#unknown").is_selected(), page.tensors()

    page.open(picker).search("relu")
    page.element("#unknown").click()
    page.browser.refresh()
    assert shown() == ("relu", True, ["after"])
    page.browser.get("about:blank")
    page.browser.back()
    assert shown() == ("relu", True, ["after"])
    page.click("#sizes-that-depend-on-the-data button", "range_0")
    assert shown() == ("size:range_0", False, ["steps", "length"])
    page.browser.back()
    assert shown() == ("relu", True, ["after"])


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_everything_is_readable_and_in_reach_of_the_keyboard(page, picker, width):
    assert not page.open(picker, width).unreadable()
    assert page.run("return document.documentElement.scrollWidth") <= width
    page.element("#search").send_keys(Keys.TAB, Keys.TAB, Keys.DOWN, Keys.RIGHT, Keys.RIGHT)
    assert page.focus() == "seq"
    page.press(Keys.ENTER)
    assert (page.focus(), page.texts("#chosen")) == ("Why", ["heads[2] = seq"])
    assert not page.unreadable("#why")
    page.press(Keys.TAB, Keys.TAB)
    assert page.focus() == page.steps()[0][0]
    page.press(Keys.ESCAPE)
    assert page.focus() == "seq"
    assert page.element("#why").is_displayed() == (width == WIDE)
    page.press(Keys.TAB)
    assert not page.run("return document.activeElement.closest('#tensors')")


def test_on_a_narrow_screen_the_pane_gives_way_to_a_row_and_back_returns_to_it(page, picker):
    page.open(picker, NARROW, "#why=pairs[0]").click("#drawing .claim", "where[1]")
    assert page.focus().startswith("where")
    page.browser.back()
    assert page.text("#chosen") == "pairs[0] = nonzero_1"
    page.element("#close").click()
    assert not page.element("#why").is_displayed()


def test_names_stay_text(page, show, tmp_path):
    model = chain(tmp_path, [MARKUP, "__proto__", "y"])
    show("infer", model)
    assert page.tensors() == [MARKUP, "__proto__", "y"]
    page.click("#inputs .dim", "n")
    page.browser.refresh()
    assert page.texts("#chosen") == [f"{MARKUP}[2] = n"]
    page.click("#drawing .claim", MARKUP)
    assert page.tensors() == [MARKUP]
    assert not page.texts("img")
    assert page.browser.title.startswith("m.onnx")
    show("rewrite", chain(tmp_path, ["x", MARKUP, "y"]))
    assert MARKUP in page.text("#patches")
    assert not page.texts("img")


def test_ten_thousand_tensors_are_shown_a_page_at_a_time(page, show, tmp_path):
    show("infer", chain(tmp_path, [f"t{index}" for index in range(10_000)]))
    assert len(page.tensors()) == 200
    page.element("#tensors p button").click()
    assert len(page.tensors()) == 400
    assert page.search("t9876") == ["t9876"]


def test_the_report_never_takes_the_models_place(factoid, tmp_path):
    model = chain(tmp_path, ["x", "y"])
    assert factoid("infer", model, "--report", model).exit_code == 2
    assert onnx.load(model).graph.node


def test_a_comparison_draws_the_error_along_the_graph(page, show, examples):
    show("compare", *[examples / "comparing" / f"{name}.onnxtxt" for name in ("original", "quantized")], "--atol", 100)
    dots = page.run("return [...document.querySelectorAll('#chart circle')]")
    dots.sort(key=lambda dot: float(dot.get_dom_attribute("cx")))
    errors = list(map(float, page.texts("#paired td:last-child")))
    heights = [-float(dot.get_dom_attribute("cy")) for dot in dots]
    assert len(errors) == len(heights) > 5
    assert all(a < b for x, a in zip(errors, heights) for y, b in zip(errors, heights) if x < y)
    dots[-1].click()
    assert page.texts("#paired td:first-child") == ["logits"]
    page.browser.refresh()
    assert page.texts("#paired td:first-child") == ["logits"]
    page.resize(NARROW)
    assert not page.unreadable("#cards") + page.unreadable("#paired")


@pytest.mark.parametrize(("words", "rows"), [([], [MARKUP, "__proto__", "y"]), (["--no-trace"], [])])
def test_names_stay_text_in_a_comparison(page, show, tmp_path, words, rows):
    model = chain(tmp_path, [MARKUP, "__proto__", "y"])
    show("compare", model, model, *words)
    assert page.texts("#paired td:first-child") == rows
    assert f"{MARKUP}[1, 1, 16]" in page.texts("#cards td")
    assert not page.texts("img")
