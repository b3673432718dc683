"""Operations that have a short way for their usual operands give the same results at its edges."""
import abc
import collections
import gc
import itertools
import weakref

from checks import equal, raises, run_tests

EDGE = 2**50


class Index:
    def __init__(self, number):
        self.number = number

    def __index__(self):
        return self.number


def test_slices_agree_with_their_indices():
    bounds = [None, -EDGE, -9, -2, 0, 1, 4, 9, EDGE - 1, 2**70, Index(3), True]
    for start, stop, step in itertools.product(bounds, bounds, [None, 1, -1, 2, -3, Index(2), -EDGE]):
        places = range(*slice(start, stop, step).indices(6))
        for whole in "abcdef", "àbcdef", b"abcdef", tuple("abcdef"), list("abcdef"):
            part = whole[start:stop:step]
            equal((type(part), list(part)), (type(whole), [whole[place] for place in places]))
    with raises(ValueError, "slice step cannot be zero"):
        [1][::0]


def test_ranges_count_and_reverse():
    ends = [-EDGE, -EDGE + 5, -3, 0, 7, EDGE - 5, EDGE - 1, EDGE]
    for start, stop, step in itertools.product(ends, ends, [1, 3, -1, -4, EDGE - 1, -EDGE]):
        numbers, count = range(start, stop, step), max(0, -((start - stop) // step))
        equal(len(numbers), count)
        equal(list(itertools.islice(reversed(numbers), 3)), [start + (count - n) * step for n in (1, 2, 3)][:count])
    equal(list(enumerate("abc", EDGE - 2)), [(EDGE - 2, "a"), (EDGE - 1, "b"), (EDGE, "c")])
    equal([abs(-EDGE), abs(-0.0), abs(True)], [EDGE, 0.0, 1])


def test_strings_of_every_length_and_width():
    for length in 0, 1, 2, 47, 48, 49, *range(610, 680):
        for left, right in itertools.product("aé€", repeat=2):
            text = left * length + right * 2 + "z"
            equal(text, "".join([left] * length + [right, right, "z"]))
            equal(text.isascii(), right == "a" and (left == "a" or length == 0))
            equal((text.find(right + "z"), text.find("zz"), text.encode().decode()), (length + 1, -1, text))
    equal("%s %d %s %d %5s" % ("a", -3, 4, True, "b"), "a -3 4 1     b")
    equal("%(a)s%(b)d" % {"a": "x", "b": 2}, "x2")
    with raises(TypeError, "a real number is required"):
        "%d" % "a"


def test_adding_in_place_changes_only_what_is_mutable():
    for first in [1], (1,), b"a", bytearray(b"a"), collections.deque([1]):
        alias = first
        alias += type(first)(first)
        equal((len(alias), alias is first), (2, not isinstance(first, (tuple, bytes))))
    equal([[0] * -1, [0] * 0, [None] * 2], [[], [], [None, None]])


def test_unpacking_survives_a_finalizer_that_empties_the_list():
    class Clearer:
        def __del__(self):
            items.clear()

    class Backwards(tuple):
        def __iter__(self):
            return reversed(self)

    items, first = [[1], [2], [3]], Clearer()
    first, second, third = items
    equal([first, second, third, items], [[1], [2], [3], []])
    first, second = Backwards([1, 2])
    equal([first, second], [2, 1])


def test_a_shared_iterator_stays_exhausted():
    items = [1]
    iterator = iter(items)
    equal([item for item in iterator], [1])
    items.append(2)
    equal(list(iterator), [])


def test_a_constructor_that_gives_a_subclass_initializes_it():
    class Counted(bytes):
        def __init__(self, *arguments):
            calls.append(len(arguments))

    class Source:
        def __bytes__(self):
            return made

    calls = []
    made = Counted()
    assert bytes(Source()) is made
    equal(calls, [0, 1])


def test_bound_methods_and_class_names_follow_changes():
    class Thing:
        def act(self):
            return 1

    def look(thing):
        method = thing.act
        return method(), type(thing).__name__

    thing = Thing()
    equal({look(thing) for _ in range(50)}, {(1, "Thing")})
    Thing.act, Thing.__name__ = lambda self: 2, "Renamed"
    equal(look(thing), (2, "Renamed"))
    thing.act = lambda: 3
    equal(look(thing), (3, "Renamed"))


def test_an_abstract_class_changes_its_answer_after_a_registration():
    class Base(abc.ABC):
        pass

    kinds = [type("Kind", (), {}) for _ in range(20)]
    for count, kind in enumerate(kinds):
        for _ in range(3):
            equal([isinstance(each(), Base) for each in kinds], [True] * count + [False] * (20 - count))
        Base.register(kind)
    Base._abc_registry_clear()
    Base._abc_caches_clear()
    assert not any(isinstance(each(), Base) for each in kinds)


def test_whatever_dies_releases_what_it_holds():
    class Plain:
        pass

    class Slotted:
        __slots__ = "first", "second"

    def holding(holder, item):
        holder.second = item
        return holder

    makers = [lambda item: [item], lambda item: (item,), lambda item: {1: item}, lambda item: {item},
              lambda item: frozenset([item, *range(20)]), lambda item: lambda: item, lambda item: iter([item]),
              lambda item: holding(Plain(), item), lambda item: holding(Slotted(), item),
              lambda item: holding(lambda: 0, item), lambda item: holding(ValueError(), item)]
    gc.disable()
    for make, depth in itertools.product(makers, [1, 39, 40, 41, 200]):
        chain = Plain()
        watch = weakref.ref(chain)
        for _ in range(depth):
            chain = make(chain if make is not makers[3] else holding(Plain(), chain))
        del chain
        assert watch() is None
    gc.enable()


def test_quotes_in_bytes():
    equal([repr(b"'"), repr(bytearray(b"'"))], ['b"\'"', 'bytearray(b"\\\'")'])


run_tests(globals())
