"""A short run of examples/gil_lab.py."""
import tempfile
from pathlib import Path

from checks import equal, run_tests
from launch import ROOT, skerry


def test_gil_lab():
    with tempfile.TemporaryDirectory() as folder:
        output = skerry(ROOT / "examples/gil_lab.py", "--effort", 0.05, cwd=folder).stdout
        equal(Path(folder, "gil_lab.html").read_text().count("<svg"), 6)
    guarded = [line for line in output.splitlines() if line.startswith(("a lock", "a channel"))]
    equal([line.split()[2:] for line in guarded], [["0"] * 4] * 2)


run_tests(globals())
