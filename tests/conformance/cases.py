"""Runs the cases of one file of CPython's test suite, on Skerry or on the reference, and logs each as it ends.

usage: cases.py FILE LOG [PATTERN]. A case that the log already names is left out, so a run can go on after a crash.
"""
import importlib
import os
import sys
import unittest

# These reach past a network namespace: to the hypervisor or other hardware, or to the machine's clock and name.
NEVER_RUN = ("VSOCK", "QIPCRTR", "Bluetooth", "test_clock_settime", "test_sethostname")


def hide_what_only_cpython_has(name):
    """So that the reference passes only the cases that any Python 3.11 could."""
    sys.modules.update(_testcapi=None, _testinternalcapi=None)
    if name != "test_ctypes":
        sys.modules.update(_ctypes=None)  # the others use it to reach into CPython
    from test import support

    def check_impl_detail(**guards):
        parsed, default = support._parse_guards(guards)
        return parsed.get("another", default)

    support.check_impl_detail = check_impl_detail
    support.has_fork_support = False
    del os.fork


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


class Log(unittest.TestResult):
    def __init__(self, path):
        super().__init__()
        self.descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)

    def note(self, *fields):
        os.write(self.descriptor, f"{ascii(fields)}\n".encode())

    def startTest(self, test):
        self.errors, self.failures, self.skipped, self.unexpectedSuccesses = [], [], [], []
        self.note(test.id(), "started", "")

    def stopTest(self, test):
        problems = [text for _, text in self.errors + self.failures]
        problems += [f"skipped: {reason}" for case, reason in self.skipped if case is test]
        problems += ["passed, but should fail"] * len(self.unexpectedSuccesses)
        self.note(test.id(), "failed" if problems else "passed", "".join(problems[:1]))

    def addError(self, test, error):
        super().addError(test, error)
        if not isinstance(test, unittest.TestCase):
            self.note(test.id(), "failed", self.errors[-1][1])


def main(name, log, pattern=""):
    if sys.implementation.name == "cpython":
        hide_what_only_cpython_has(name)
    elif name == "test_ctypes":
        importlib.import_module("c_library").provide()
    from test import support
    support.use_resources = []
    support.verbose = False
    # It would ask _testinternalcapi, and some files cannot be imported without the answer.
    support.has_no_debug_ranges = lambda: False
    with open(log) as lines:
        seen = {eval(line)[0] for line in lines}
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(f"test.{name}"))
    wanted = [test for test in flatten(suite) if test.id() not in seen and pattern in test.id()]
    wanted = [test for test in wanted if not any(word in test.id() for word in NEVER_RUN)]
    result = Log(log)
    unittest.TestSuite(wanted).run(result)
    result.note("", "finished", "")


if __name__ == "__main__":
    main(*sys.argv[1:])
