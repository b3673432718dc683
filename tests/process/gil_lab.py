"""A short run of examples/gil_lab.py, and its page in a browser."""
import os
import re
import tempfile
from pathlib import Path

from browser import Browser
from checks import equal, run_tests
from launch import ROOT, skerry

LAB = ROOT / "examples/gil_lab.py"
SECTIONS = """[...document.querySelectorAll("section")].map(section => {
    const chart = section.querySelector("svg").getBoundingClientRect();
    const boxes = [...section.querySelectorAll("text")].map(text => text.getBoundingClientRect());
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return {heading: section.querySelector("h2").innerText, meaning: section.querySelector("p").innerText,
            values: [...section.querySelectorAll(".value")].map(value => value.textContent),
            legible: boxes.every(box => box.left >= chart.left - 1 && box.right <= chart.right &&
                                        !boxes.some(other => meet(box, other)))};
})"""


def test_gil_lab():
    with tempfile.TemporaryDirectory() as folder:
        output = skerry(LAB, "--effort", 0.05, cwd=folder).stdout
        with Browser() as browser:
            browser.open(Path(folder, "gil_lab.html"))
            equal(browser.text("h1"), "The GIL lab")
            assert f"with {len(os.sched_getaffinity(0))} core" in browser.text("h1 + p")
            sections = browser.value(SECTIONS)
    tables = [table.splitlines() for table in output.split("\n\n")[1:-1]]
    equal((len(sections), len(tables)), (6, 6))
    for section, (title, _, *rows) in zip(sections, tables):
        assert title.startswith(section["heading"]) and section["meaning"].endswith(".") and section["legible"], section
        equal(section["values"], [cell for row in rows for cell in re.split(" {2,}", row)[1:]])
    guarded = [line for line in output.splitlines() if line.startswith(("a lock", "a channel"))]
    equal([line.split()[2:] for line in guarded], [["0"] * 4] * 2)


def test_a_bad_option_leaves_the_page_alone():
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "gil_lab.html")
        page.write_text("earlier")
        for options in ["--colour"], ["--effort", "much"], [page, "--effort", 0], ["--effort", "nan"], ["no/page.html"]:
            assert "error: " in skerry(LAB, *options, cwd=folder, status=2).stderr
            equal(page.read_text(), "earlier")


run_tests(globals())
