"""Runs the test suites of other people's packages under pytest, on Skerry and on the Python that runs this script.

A case counts if it passes on that Python. On Skerry a skip is a failure. The exit status is 1 if a case fails that
failing/ does not list, or if Skerry crashes or hangs. The suites run under bubblewrap: they see no
network but loopback, and can write only to a scratch folder.
"""
import argparse
import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from environments import make_environment, unpack
from suites import PACKAGES, SUITES

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"

sys.path.insert(0, str(HERE.parent / "conformance"))
from run import run_once  # noqa: E402 (this is conformance/run.py)

# pytest's own, for all passed, some failed, and nothing left to run.
ORDERLY_STATUSES = 0, 1, 5
BROKEN = "crashed", "hung"


def confinement(scratch):
    """The start of a command. It has its own environment, so that no proxy or plugin of the user's has a say."""
    variables = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": scratch, "TMPDIR": scratch, "PYTHONHASHSEED": 0,
                 "PYTHONPATH": scratch / "plugins", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "CASE_LOG": scratch / "log"}
    return ["bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev",
            "--proc", "/proc", "--bind", scratch, scratch,
            "env", "-i", *(f"{name}={value}" for name, value in variables.items())]


def pytest_command(python, site, name):
    arguments = [word if word.startswith("-") else site / word for word in SUITES[name].arguments.split()]
    return [python, "-m", "pytest", "-q", "-p", "case_log", "-p", "no:cacheprovider", "-c", os.devnull,
            "--rootdir", site, "--confcutdir", site, "--tb=native", "--continue-on-collection-errors", *arguments]


def run_suite(python, name, options, passed=()):
    """Maps each case to its outcome (passed, skipped, failed, crashed or hung) and the details."""
    with tempfile.TemporaryDirectory() as folder:
        scratch, broken = Path(folder), {}
        log, work, plugins = scratch / "log", scratch / "work", scratch / "plugins"
        log.write_text("".join(json.dumps([case, "passed", ""]) + "\n" for case in passed))
        work.mkdir()
        plugins.mkdir()
        shutil.copy(HERE / "case_log.py", plugins)
        command = confinement(scratch) + pytest_command(python, options.site, name)
        while True:
            status, output = run_once(command, work, log, options.patience)
            entries = map(json.loads, log.read_text().splitlines())
            cases = {case: (outcome, details) for case, outcome, details in entries} | broken
            ending = "hung" if status is None else "crashed"
            unfinished = [case for case, (outcome, _) in cases.items() if outcome == "started"]
            broken |= {case: (ending, output) for case in unfinished}
            if unfinished:
                continue
            if status not in ORDERLY_STATUSES or not cases:
                cases["(pytest itself)"] = ending, output
            return cases


def passing(cases):
    return [case for case, (outcome, _) in cases.items() if outcome == "passed"]


def reference_cases(name, options):
    """Those of other people's suites are kept for as long as the same cases meet the same packages."""
    suite = SUITES[name]
    kept = options.cache / f"{name}.reference.json"
    setting = [sys.version, suite.arguments, PACKAGES]
    kept_setting, cases = json.loads(kept.read_text()) if kept.exists() else (None, {})
    if kept_setting != setting or suite.is_ours:
        cases = run_suite(options.reference, name, options)
        kept.write_text(json.dumps([setting, cases]))
    return cases


def skerry_cases(name, options):
    latest = options.cache / f"{name}.latest.json"
    earlier = json.loads(latest.read_text()) if options.again and latest.exists() else {}
    cases = run_suite(options.skerry, name, options, passing(earlier))
    latest.write_text(json.dumps(cases))
    return cases


def known_failures(name):
    """In a list, a comment gives the reason for the cases below it."""
    listing = HERE / "failing" / f"{name}.txt"
    lines = listing.read_text().splitlines() if listing.exists() else []
    return {line for line in lines if line and not line.startswith("#")}


def describe(case, cases, line_count):
    """A case that was not collected is explained by its file's entry."""
    file = case.partition("::")[0]
    outcome, details = cases.get(case) or cases.get(file) or ("not run", "")
    shown = details.strip().splitlines()[-line_count:]
    return "\n".join([f"  {case} {outcome}", *(f"      {line[:200]}" for line in shown)])


def measure(name, options):
    """Prints one suite's result. Gives the numbers of cases that pass, that count, and that are bad news."""
    reference = reference_cases(name, options)
    cases = skerry_cases(name, options)
    counted = passing(reference)
    failing = sorted(set(counted) - set(passing(cases)))
    broken = [case for case, (outcome, _) in cases.items() if outcome in BROKEN and case not in failing]
    known = {case for case in known_failures(name) if cases.get(case, ("not run",))[0] not in BROKEN}
    news = broken + [case for case in failing if case not in known]
    if SUITES[name].is_ours:
        news += [f"(on the reference) {case}" for case, (outcome, _) in reference.items() if outcome == "failed"]
    if not counted:
        news.append("(nothing passes on the reference)")
    passed = len(counted) - len(failing)
    lines = [f"{name:16} {passed:6} of {len(counted):6}  ({len(reference) - len(counted)} more do not count)"]
    lines += [describe(case, cases, options.details) for case in news[:options.most]]
    print("\n".join(lines).encode(errors="backslashreplace").decode(), flush=True)
    return Counter(passed=passed, counted=len(counted), news=len(news))


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--skerry", type=os.path.abspath, default=os.environ.get("SKERRY", str(BUILD / "skerry")))
    parser.add_argument("--cache", type=lambda path: Path(path).resolve(), default=BUILD / "packages",
                        help="where packages and results are kept")
    parser.add_argument("-d", "--details", type=int, default=1, metavar="N", help="show N lines of each new failure")
    parser.add_argument("--most", type=int, default=20, metavar="N", help="show at most N new failures of a suite")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--patience", type=float, default=120, help="seconds after which a case has hung")
    parser.add_argument("--again", action="store_true", help="take the passes of each suite's latest run on trust")
    options = parser.parse_args()
    unknown = set(options.names) - set(SUITES)
    if unknown:
        parser.error(f"there is no suite called {min(unknown)}")
    return options


def main():
    options = parse_options()
    options.site = unpack(PACKAGES, options.cache / "debian")
    options.reference = make_environment(sys.executable, options.cache / "reference", options.site)
    options.skerry = make_environment(options.skerry, options.cache / "skerry", options.site)
    with ThreadPoolExecutor(options.jobs) as pool:
        total = sum(pool.map(lambda name: measure(name, options), options.names or SUITES), Counter())
    print(f"{'all':16} {total['passed']:6} of {total['counted']:6}  ({total['news']} new failures)")
    return 1 if total["news"] else 0


if __name__ == "__main__":
    sys.exit(main())
