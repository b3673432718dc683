"""Pools take their default size from the cores that the process may use. unit/cores_test.cpp covers quotas."""
import os
import subprocess
import sys

from checks import equal, run_tests

SIZES = """
import csp, os
from concurrent.futures import InterpreterPoolExecutor

def where(_item):
    from concurrent import interpreters
    return interpreters.get_current().id

print(len(set(csp.pmap(where, range(20)))), InterpreterPoolExecutor()._max_workers, os.cpu_count())
"""


def test_pools_follow_the_affinity_mask_and_cpu_count_does_not():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        sizes = subprocess.check_output([sys.executable, "-c", SIZES], text=True)
    finally:
        os.sched_setaffinity(0, allowed)
    equal(sizes.split(), ["1", "5", str(os.cpu_count())])


run_tests(globals())
