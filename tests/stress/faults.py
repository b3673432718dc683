"""Runs programs while the collector runs at every chance, and while one allocation after another fails."""
import os
import random
import subprocess
from pathlib import Path

from checks import effort, run_tests
from launch import ROOT, SKERRY, skerry


def test_collecting_at_every_chance():
    for script in "python/language.py", "python/finalizers_and_caches.py", "skerry/crossing.py":
        skerry(ROOT / "tests" / script, env={**os.environ, "SKERRY_STRESS_COLLECT": "1"})


def failure_at(number, arguments):
    """Whether the program got as far as that allocation. It must end well, or else report MemoryError."""
    done = subprocess.run([SKERRY, *arguments], capture_output=True, text=True, timeout=200,
                          env=os.environ | {"SKERRY_STRESS_FAIL": str(number)})
    assert "Sanitizer" not in done.stderr and "SystemError" not in done.stderr and (
        done.returncode == 0
        or done.returncode == 1 and "MemoryError" in done.stderr), f"allocation {number}\n{done.stderr}"
    return "an allocation fails" in done.stderr


def fail_allocations(most, *arguments):
    low, high = 1, 1 << 16
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if failure_at(middle, arguments) else (low, middle)
    numbers = random.Random(1).sample(range(1, high), min(most, low))
    assert sum(failure_at(number, arguments) for number in numbers) > len(numbers) // 2
    print(f"{len(numbers)} of {low} allocations failed in turn")


def test_failing_the_nth_allocation():
    fail_allocations(effort(100), Path(__file__).with_name("_allocations.py"))


def test_failing_each_allocation_of_a_new_interpreter():
    fail_allocations(1000, "-c", "import csp; csp.spawn(abs, -1, time_limit=999).join()")


run_tests(globals())
