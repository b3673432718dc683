"""Runs files of CPython 3.11's own test suite on Skerry, and reports the share of their cases that pass.

A case counts if it passes on the Python that runs this script, with fork, _testcapi, the CPython-only cases and,
outside its own tests, ctypes switched off. On Skerry a skip is a failure. The exit status is 1 if a case fails that
failing/ does not list, or if Skerry crashes or hangs. The tests see no network but loopback, where the system
allows that.
"""
import argparse
import ast
import json
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import loopback

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"


def read_groups(listing):
    """Maps each file of a list to its group."""
    lines = (HERE / listing).read_text().splitlines()
    return dict(line.split() for line in lines if not line.startswith("#"))


def run_once(command, folder, log, patience):
    """Gives the exit status, or None if the log stood still for that long, and the output."""
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                 start_new_session=True)
        status, size = None, -1
        while status is None and size < (size := log.stat().st_size):
            try:
                status = child.wait(patience)
            except subprocess.TimeoutExpired:
                pass
        if status is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        output.seek(0)
        return status, output.read()[-1500:].decode(errors="replace")


def run_file(python, name, pattern, patience, passed=()):
    """Maps each case to its outcome (passed, failed, crashed or hung) and the details. `passed` are not run again."""
    with tempfile.TemporaryDirectory() as scratch:
        log, folder, broken = Path(scratch, "log"), Path(scratch, "work"), {}
        log.write_text("".join(f"{ascii((case, 'passed', ''))}\n" for case in passed))
        folder.mkdir()
        while True:
            status, output = run_once([python, "-B", HERE / "cases.py", name, log, pattern], folder, log, patience)
            entries = [ast.literal_eval(line) for line in log.read_text().splitlines()]
            cases = {case: (outcome, details) for case, outcome, details in entries} | broken
            ending = "hung" if status is None else "crashed" if status < 0 else "failed"
            unfinished = [case for case, (outcome, _) in cases.items() if outcome == "started"]
            broken |= {case: (ending, output) for case in unfinished}
            if not unfinished:
                if cases.pop("", None) is None or status != 0:
                    cases[f"({name} itself)"] = ending, output
                return cases


def counted_cases(name, options):
    cache = options.cache / sys.version.split()[0] / f"{name}.json"
    if not cache.exists():
        cases = run_file(sys.executable, name, "", 300)
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps([case for case, (outcome, _) in cases.items() if outcome == "passed"]))
    return [case for case in json.loads(cache.read_text()) if options.pattern in case]


def skerry_cases(name, options):
    """Runs a file on Skerry, and keeps the results of a whole one for --again."""
    latest = options.cache / "latest" / f"{name}.json"
    earlier = json.loads(latest.read_text()) if options.again and latest.exists() else {}
    passed = [case for case, (outcome, _) in earlier.items() if outcome == "passed"]
    cases = run_file(options.skerry, name, options.pattern, options.patience, passed)
    if not options.pattern:
        latest.parent.mkdir(parents=True, exist_ok=True)
        latest.write_text(json.dumps(cases))
    return cases


def measure(name, options):
    """Prints one file's result. Gives the cases that pass, those that count, and whether all is as it should be."""
    counted = counted_cases(name, options)
    cases = skerry_cases(name, options)
    failing = sorted(case for case in counted if cases.get(case, ("not run",))[0] != "passed")
    broken = [case for case, (outcome, _) in cases.items() if outcome in ("crashed", "hung")]
    listing = HERE / "failing" / f"{name}.txt"
    if options.record:
        listing.write_text("".join(f"{case}\n" for case in failing)) if failing else listing.unlink(missing_ok=True)
    known = set(listing.read_text().splitlines()) if listing.exists() else set()
    news = [case for case in failing if case not in known] + [case for case in broken if case not in failing]
    lines = [f"{name:28} {len(counted) - len(failing):5} of {len(counted):5}"
             + (f"  {len(broken)} crashed or hung" if broken else "")]
    set_ups = [case for case in cases if case.endswith(")")] if failing else []
    for case in dict.fromkeys(set_ups + broken + failing if options.details else broken + news[:5]):
        if case in cases:
            outcome, details = cases[case]
            shown = details.strip().splitlines()[-(options.details or 1):]
            lines += [f"  {case.removeprefix(f'test.{name}.')} {outcome}"] + [f"      {line[:200]}" for line in shown]
    print("\n".join(lines).encode(errors="backslashreplace").decode(), flush=True)
    return len(counted) - len(failing), len(counted), not news and not broken


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="files, such as test_int, or groups; the whole list by default")
    parser.add_argument("--wider", action="store_true", help="take the list from wider.txt, and not suites.txt")
    parser.add_argument("--skerry", type=os.path.abspath, default=os.environ.get("SKERRY", BUILD / "skerry"))
    parser.add_argument("--cache", type=Path, default=BUILD / "conformance", help="where results are kept")
    parser.add_argument("-k", dest="pattern", default="", help="only the cases with this in their names")
    parser.add_argument("-d", "--details", type=int, default=0, metavar="N", help="show N lines of each failure")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--patience", type=float, default=120, help="seconds after which a case has hung")
    parser.add_argument("--again", action="store_true", help="take the passes of each file's latest run on trust")
    parser.add_argument("--record", action="store_true", help="rewrite the lists in failing/")
    options = parser.parse_args()
    if options.record and options.pattern:
        parser.error("--record needs whole files")
    return options


def main():
    options = parse_options()
    # A shell starts a background job with SIGINT ignored. The cases would inherit that, and some need the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    groups = read_groups("wider.txt" if options.wider else "suites.txt")
    if not loopback.confine():
        print("This system allows no network namespace, so the tests can see its network.", flush=True)
    names = [name for given in options.names or groups
             for name in [file for file, group in groups.items() if group == given] or [given]]
    with ThreadPoolExecutor(options.jobs) as pool:
        results = dict(zip(names, pool.map(lambda name: measure(name, options), names)))
    for group in [*dict.fromkeys(groups[name] for name in names if name in groups), "all"]:
        members = [results[name] for name in names if group in ("all", groups.get(name))]
        passed, counted = sum(member[0] for member in members), sum(member[1] for member in members)
        print(f"{group:28} {passed:5} of {counted:5}  {passed / max(counted, 1):.1%}")
    return 0 if all(fine for _, _, fine in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
