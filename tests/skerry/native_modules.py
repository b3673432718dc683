"""Every native module, imported by eight interpreters at once, which then end."""
import sys

import csp
from checks import equal, run_tests


def import_all(gate, shift):
    csp.select(gate)
    names = sys.builtin_module_names
    return {name: sorted(vars(__import__(name))) for name in names[shift:] + names[:shift]}


def test_all_see_the_same_modules():
    with csp.Channel() as gate:
        handles = [csp.spawn(import_all, gate, number // 2 * 11) for number in range(8)]
    results = [handle.join() for handle in handles]
    equal(results, [results[0]] * 8)
    assert {"_io", "_socket", "_sre", "csp"} <= set(results[0])


run_tests(globals())
