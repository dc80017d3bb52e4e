"""The report in a real browser."""

import shutil

import onnx
import pytest
from onnx import helper
from selenium import webdriver
from selenium.webdriver.common.by import By

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!--$style"


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1400,1200"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


def show(browser, factoid, tmp_path, *words):
    assert factoid(*words, "--report", tmp_path / "report.html").exit_code == 0
    browser.get((tmp_path / "report.html").as_uri())
    assert not browser.get_log("browser")


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def chain(tmp_path, names):
    nodes = [helper.make_node("Relu", [a], [b], name=b) for a, b in zip(names, names[1:], strict=False)]  # noqa: RUF007
    inputs = [helper.make_tensor_value_info(names[0], onnx.TensorProto.FLOAT, ["n"])]
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "g", inputs, [onnx.ValueInfoProto(name=names[-1])])),
        tmp_path / "m.onnx",
    )
    return tmp_path / "m.onnx"


def test_search_and_why(browser, factoid, examples, tmp_path):
    show(browser, factoid, tmp_path, "infer", examples / "detector.onnxtxt")
    assert "height % 8 == 0 or height % 8 >= 5" in texts(browser, "#cards td")
    browser.find_element(By.ID, "search").send_keys("EIGHTH conv")
    assert texts(browser, "#tensors td:first-child") == ["eighth"]
    browser.find_elements(By.CSS_SELECTOR, "#tensors button.dim")[3].click()
    boxes = texts(browser, "#drawing g title")
    assert [box.splitlines()[1] for box in boxes] == ["image[3]", "half[3]", "quarter[3]", "eighth[3]"]
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_names_stay_text(browser, factoid, tmp_path):
    show(browser, factoid, tmp_path, "infer", chain(tmp_path, [MARKUP, "__proto__", "y"]))
    assert texts(browser, "#tensors td:first-child") == [MARKUP, "__proto__", "y"]
    assert not browser.find_elements(By.TAG_NAME, "img")
    assert browser.title.startswith("m.onnx")


def test_ten_thousand_tensors_are_shown_a_page_at_a_time(browser, factoid, tmp_path):
    show(browser, factoid, tmp_path, "infer", chain(tmp_path, [f"t{index}" for index in range(10_000)]))
    assert len(texts(browser, "#tensors tbody tr")) == 200
    browser.find_element(By.CSS_SELECTOR, "#tensors p button").click()
    assert len(texts(browser, "#tensors tbody tr")) == 400
    browser.find_element(By.ID, "search").send_keys("t9876")
    assert texts(browser, "#tensors td:first-child") == ["t9876"]


def test_the_report_never_takes_the_models_place(factoid, tmp_path):
    model = chain(tmp_path, ["x", "y"])
    assert factoid("infer", model, "--report", model).exit_code == 2
    assert onnx.load(model).graph.node


def test_a_rewrite_shows_its_counts_and_each_patch_with_its_verdict(browser, factoid, tmp_path):
    model = chain(tmp_path, ["x", "once", "twice"])
    show(browser, factoid, tmp_path, "rewrite", model, "-o", tmp_path / "out.onnx", "--prove")
    rows = [row.split("\t") for row in browser.find_element(By.ID, "cards").get_property("innerText").splitlines()]
    assert ["Relu", "2", "1"] in rows
    assert [row[2] for row in rows if len(row) == 4 and row[3].startswith("proved")] == ["applied"]


def test_a_comparison_draws_the_error_along_the_graph(browser, factoid, examples, tmp_path):
    models = [examples / "comparing" / f"{name}.onnxtxt" for name in ("original", "quantized")]
    show(browser, factoid, tmp_path, "compare", *models, "--atol", 100)
    dots = browser.find_elements(By.CSS_SELECTOR, "#chart circle")
    dots.sort(key=lambda dot: float(dot.get_attribute("cx")))
    errors = list(map(float, texts(browser, "#paired td:last-child")))
    heights = [-float(dot.get_attribute("cy")) for dot in dots]
    assert len(errors) == len(heights) > 5
    assert all(a < b for x, a in zip(errors, heights) for y, b in zip(errors, heights) if x < y)
    dots[-1].click()
    assert texts(browser, "#paired td:first-child") == ["logits"]
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


@pytest.mark.parametrize(("words", "rows"), [([], [MARKUP, "__proto__", "y"]), (["--no-trace"], [])])
def test_names_stay_text_in_a_comparison(browser, factoid, tmp_path, words, rows):
    runnable = onnx.load(model := chain(tmp_path, [MARKUP, "__proto__", "y"]))
    runnable.ir_version, runnable.opset_import[0].version = 10, 21
    onnx.save(runnable, model)
    show(browser, factoid, tmp_path, "compare", model, model, *words)
    assert texts(browser, "#paired td:first-child") == rows
    assert f"{MARKUP}[16]" in texts(browser, "#cards td")
    assert not browser.find_elements(By.TAG_NAME, "img")
