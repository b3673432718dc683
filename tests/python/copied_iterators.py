"""An iterator that is pickled or copied goes on from where it stood, at every point of its course."""
import copy
import operator
import pickle
from collections import deque
from itertools import (accumulate, chain, combinations, combinations_with_replacement, compress, cycle, dropwhile,
                       filterfalse, groupby, islice, permutations, product, starmap, takewhile, tee, zip_longest)

from checks import equal, raises, run_tests

LONGEST = 70


def nothing(total, item):
    return None if item % 2 else (total, item)


MAKERS = [
    lambda: accumulate(range(5)), lambda: accumulate(range(5), operator.sub, initial=9),
    lambda: chain("ab", "", "cd"), lambda: chain.from_iterable(["ab", "c"]),
    lambda: combinations("abcde", 3), lambda: combinations("ab", 3), lambda: combinations("ab", 0),
    lambda: combinations_with_replacement("abc", 3), lambda: permutations("abcd"), lambda: permutations("abcde", 3),
    lambda: product("ab", "cde", repeat=2), lambda: product("ab", ""), product,
    lambda: compress("abcde", [1, 0, 1, 1]), lambda: cycle("abc"), lambda: cycle(""),
    lambda: dropwhile(bool, [1, 0, 1, 0]), lambda: takewhile(bool, [1, 2, 0, 1]), lambda: filterfalse(None, [0, 1, ""]),
    lambda: islice(range(20), 2, 15, 3), lambda: islice(range(5), 1, None), lambda: islice(range(9), 7, 3),
    lambda: starmap(pow, [(2, 3), (3, 2)]), lambda: tee("abc")[0], lambda: zip_longest("abc", "d", fillvalue=0),
    lambda: iter(deque("abc")), lambda: reversed(deque("abc")), lambda: accumulate(range(6), nothing),
]


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def take(iterator, count=LONGEST):
    return list(islice(iterator, count))


def test_a_copy_goes_on_from_any_point():
    for make in MAKERS:
        whole = take(make(), 2 * LONGEST)
        for drawn in range(min(len(whole) + 1, LONGEST)):
            for duplicate in pickled, copy.deepcopy:
                original = make()
                take(original, drawn)
                equal(take(duplicate(duplicate(original))), whole[drawn:drawn + LONGEST])
                equal(take(original), whole[drawn:drawn + LONGEST])


def test_a_copy_of_an_exhausted_iterator_is_exhausted():
    for original in (chain("ab"), islice("abc", 1), takewhile(bool, [0, 1]), product("ab"), permutations("ab"),
                     zip_longest("a", "bc"), iter(deque("a"))):
        list(original)
        equal(list(pickled(original)), [])


def test_a_group_is_copied_with_its_parent():
    groups = groupby("aabbbc")
    stale, (key, current) = next(groups)[1], next(groups)
    groups, stale, current = pickled((groups, stale, current))
    equal((key, list(stale), list(current)), ("b", [], ["b"] * 3))
    equal([(key, list(group)) for key, group in groups], [("c", ["c"])])


def test_tees_that_are_copied_together_share_their_source():
    ahead, behind = tee(range(6))
    take(ahead, 3)
    equal([list(each) for each in pickled((ahead, behind))], [[3, 4, 5], [0, 1, 2, 3, 4, 5]])


def test_indices_out_of_range_are_brought_into_it():
    picks = combinations("abcd", 2)
    picks.__setstate__((-5, 99))
    equal(next(picks), ("b", "c"))
    with raises(ValueError, "invalid arguments"):
        picks.__setstate__((0,))


run_tests(globals())
