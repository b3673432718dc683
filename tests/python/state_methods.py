"""A tool has `__setstate__` only if it has a state to set."""
import copy
import itertools

from checks import equal, run_tests


def test_filterfalse_has_no_state():
    evens = itertools.filterfalse(lambda number: number % 2, range(6))
    assert not hasattr(evens, "__setstate__")
    equal(next(evens), 0)
    equal(list(copy.deepcopy(evens)), [2, 4])


def test_dropwhile_has_one():
    rest = itertools.dropwhile(bool, [1, 0, 1])
    rest.__setstate__(True)
    equal(list(rest), [1, 0, 1])


run_tests(globals())
