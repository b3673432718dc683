"""Gives the iterators of `itertools` states that no pickle of theirs holds, such as one that leads back to itself."""
import copy
import itertools as tools

import csp
from checks import equal, raises, run_tests

MAKERS = [
    lambda: tools.accumulate([1, 2]), lambda: tools.chain("ab"), lambda: tools.cycle("ab"), lambda: tools.tee("ab")[0],
    lambda: tools.groupby("aab"), lambda: tools.islice("abc", 1, 3), lambda: tools.zip_longest("ab", "c"),
    lambda: tools.takewhile(bool, "ab"), lambda: tools.dropwhile(bool, "ab"), lambda: tools.product("ab", "c"),
    lambda: tools.product("ab", ""), lambda: tools.combinations("abc", 2), lambda: tools.permutations("abc", 2),
    lambda: tools.permutations("abc"), lambda: tools.combinations_with_replacement("ab", 2),
]


def parts_for(iterator):
    return [iterator, iter("xy"), None, 0, 2, -2**63, 2**63 - 1, [], [1], [1, 2], [1, [2, 3]], (2, 2, 2), (9, -9, 9)]


def test_any_state_is_refused_or_harmless():
    places = range(len(parts_for(None)))
    shapes = [*places, *(shape for size in range(4) for shape in tools.product(places, repeat=size))]
    for make in MAKERS:
        worked = 0
        for shape in shapes:
            iterator = make()
            parts = parts_for(iterator)
            try:
                iterator.__setstate__(parts[shape] if type(shape) is int else tuple(parts[each] for each in shape))
                list(tools.islice(iterator, 9)), list(tools.islice(copy.copy(iterator), 9))
                worked += 1
            except (TypeError, ValueError, RuntimeError):
                pass
        assert worked > 0, make()


def test_a_chain_of_itself_is_runaway_recursion():
    chain = tools.chain()
    chain.__setstate__((chain,))
    with raises(RecursionError):
        next(chain)


def test_an_iterator_crosses_where_it_stands():
    colours = tools.cycle("rgb")
    next(colours)
    equal(csp.spawn(lambda: list(tools.islice(colours, 4))).join(), list("gbrg"))


run_tests(globals())
