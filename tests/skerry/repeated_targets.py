"""Targets are assigned from left to right. This is not in python/, since CPython gets it wrong in 3.11.2."""
from checks import equal, run_tests


def test_the_last_store_to_a_variable_stands():
    first, second = "first", "second"
    target, target = first, second
    equal(target, "second")
    target, other, target = second, second, first
    equal((target, other), ("first", "second"))
    target, target = target, other
    equal(target, "second")


run_tests(globals())
