"""A page in Chromium, as its reader sees it."""

import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

WIDE, NARROW = 1400, 390

# Each word that the browser has broken over two lines, each text that is cut off, and each that is too small to read.
_UNREADABLE = """
const faults = [], walker = document.createTreeWalker(document.querySelector(arguments[0]), NodeFilter.SHOW_TEXT);
const range = document.createRange(), width = document.documentElement.clientWidth;
for (let node; (node = walker.nextNode()); ) {
  const parent = node.parentElement;
  if (!parent.checkVisibility()) continue;
  if (parseFloat(getComputedStyle(parent).fontSize) * (parent.getScreenCTM?.().a ?? 1) < 11) faults.push(node.data);
  for (const word of node.data.matchAll(/\\w+/g)) {
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    const boxes = [...range.getClientRects()];
    const cell = (parent.closest("td, th, li, svg") ?? document.body).getBoundingClientRect();
    const isCut = (box) => box.left < cell.left - 1 || box.right > Math.min(width, cell.right) + 1;
    if (boxes.length > 1 || boxes.some(isCut)) faults.push(word[0]);
  }
}
return faults;
"""


class Page:
    def __init__(self, browser):
        self.browser = browser
        self.run = browser.execute_script
        self._width = None

    def open(self, path, width=WIDE, fragment=""):
        self.resize(width)
        self.browser.get("about:blank")
        self.browser.get(path.as_uri() + fragment)
        return self

    def resize(self, width):
        if width != self._width:
            metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            self._width = width

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def text(self, selector):
        """What is visible of it."""
        return self.element(selector).text

    def rows(self, selector):
        cells = "[...row.cells].map(cell => cell.innerText)"
        return self.run(
            f"return [...document.querySelectorAll(arguments[0] + ' tbody tr')].map(row => {cells})", selector
        )

    def element(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector, text):
        """The first element that begins with the text."""
        find = "return [...document.querySelectorAll(arguments[0])].find(e => e.textContent.startsWith(arguments[1]))"
        self.run(find, selector, text).click()

    def press(self, *keys):
        webdriver.ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def search(self, text):
        """Gives the names in the rows that are found."""
        self.run("const box = document.getElementById('search'); box.focus(); box.select()")
        self.browser.execute_cdp_cmd("Input.insertText", {"text": text})
        return self.tensors()

    def tensors(self):
        return self.texts("#tensors td:first-child")

    def steps(self):
        return list(zip(self.texts("#drawing .claim"), self.texts("#drawing .source")))

    def focus(self):
        """The text of what has the focus. It must be in the window, and nothing may cover it."""
        text, is_seen = self.run("""
            const focused = document.activeElement, box = focused.getBoundingClientRect();
            return [focused.textContent, focused.contains(document.elementFromPoint(box.left + 3, box.top + 5))]""")
        assert is_seen, text
        return text

    def unreadable(self, selector="body"):
        return self.run(_UNREADABLE, selector)


@contextmanager
def chromium():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver:
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield Page(session)
