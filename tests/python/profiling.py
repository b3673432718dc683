"""cProfile, with a clock that only the profiled code moves."""
import cProfile
import io
import pstats
import sys

from checks import equal, raises, run_tests

ticks = 0


def work(amount):
    global ticks
    ticks += amount


def count_down(depth):
    work(10)
    if depth:
        count_down(depth - 1)


def numbers():
    for number in range(2):
        work(1)
        yield number


def program():
    count_down(2)
    [].append(sum(numbers()))
    with raises(ValueError):
        [].index(0)


def measure(function, **options):
    """Maps each name to its calls that were not recursive, all its calls, its own time, its total, and its callers."""
    profile = cProfile.Profile(lambda: ticks, 1.0, **options)
    profile.runcall(function)
    profile.create_stats()
    return {name: (*row[:4], sorted(caller[2] for caller in row[4])) for (_, _, name), row in profile.stats.items()}


def test_counts_and_times():
    rows = measure(program)
    equal(rows["program"], (1, 1, 0.0, 32.0, []))
    equal(rows["count_down"], (1, 3, 0.0, 30.0, ["count_down", "program"]))
    equal(rows["work"], (5, 5, 32.0, 32.0, ["count_down", "numbers"]))
    equal(rows["numbers"], (3, 3, 0.0, 2.0, ["<built-in method builtins.sum>"]))
    equal(rows["<method 'index' of 'list' objects>"], (1, 1, 0.0, 0.0, ["program"]))


def test_options():
    rows = measure(program, builtins=False)
    equal(([name for name in rows if name.startswith("<")], rows["numbers"][4]), ([], ["program"]))
    equal(measure(program, subcalls=False)["work"], (5, 5, 32.0, 32.0, []))


def test_a_report_by_the_real_clock():
    with cProfile.Profile() as profile:
        assert sys.getprofile() is profile
        program()
    assert sys.getprofile() is None
    report = io.StringIO()
    pstats.Stats(profile, stream=report).sort_stats("calls").print_stats("count_down")
    assert "3/1" in report.getvalue()
    profile.clear()
    equal(profile.getstats(), [])


def test_a_timer_that_fails_is_reported():
    reports = set()
    sys.unraisablehook = lambda report: reports.add(report.exc_type)
    equal(cProfile.Profile(lambda: None).runcall(len, "ab"), 2)
    sys.unraisablehook = sys.__unraisablehook__
    equal(reports, {TypeError})


run_tests(globals())
