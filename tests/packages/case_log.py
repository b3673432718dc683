"""A pytest plugin that logs each case as it starts and ends, so that a run can go on after a crash or a hang.

Each line of the file named by $CASE_LOG is a case, its outcome and the details, in JSON. A case that is there already
is not run again.
"""
import json
import os

# Taken now: some suites replace `open`, and others start pytest again in a child.
LOG = open(os.environ.pop("CASE_LOG"), "a+", encoding="ascii")
LOG.seek(0)
OUTCOMES = {case: outcome for case, outcome, _ in map(json.loads, LOG)}
LONGEST_DETAILS = 4000


def log(case, outcome, details=""):
    OUTCOMES[case] = outcome
    print(json.dumps([case, outcome, details[-LONGEST_DETAILS:]]), file=LOG, flush=True)


def pytest_collectreport(report):
    if not report.passed:
        log(report.nodeid, report.outcome, report.longreprtext)


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.nodeid not in OUTCOMES]


def pytest_runtest_logstart(nodeid):
    log(nodeid, "started")


def pytest_runtest_logreport(report):
    """A case passes if its set-up, its call and its tear-down all do. Otherwise the first that does not is logged."""
    if OUTCOMES[report.nodeid] != "started":
        return
    if not report.passed:
        log(report.nodeid, report.outcome, report.longreprtext)
    elif report.when == "teardown":
        log(report.nodeid, "passed")
