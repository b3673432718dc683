"""Containers that change while they are iterated, sorted, compared or converted. Any result or ordinary error will do,
so long as the container is still sound afterwards."""
import array
import bisect
import collections
import functools
import heapq
import io
import itertools
import json
import operator
import pickle
import struct

from checks import equal, raises, run_tests

ORDINARY = (RuntimeError, ValueError, LookupError, TypeError, BufferError, AttributeError, ReferenceError)


class Meddler:
    """Runs `Meddler.action` from every special method."""
    action = None

    def meddle(self):
        action, Meddler.action = Meddler.action, None
        if action:
            action()

    def answer(result):
        return lambda self, *ignored: (self.meddle(), result)[1]

    __eq__ = __ne__ = __gt__ = answer(False)
    __lt__ = __bool__ = answer(True)
    __hash__ = __index__ = __add__ = __radd__ = __call__ = __length_hint__ = answer(1)
    __float__ = answer(1.0)
    __repr__ = __format__ = answer("m")
    __reduce__ = answer((int, ()))


def meddlers(count=20):
    return [Meddler() for _ in range(count)]


def meddling_items(items):
    for item in items:
        Meddler().meddle()
        yield item


def attack(make, grow, operations):
    for operation in operations:
        for change in (lambda victim: victim.clear()), grow:
            victim = make()
            Meddler.action = lambda: change(victim)
            try:
                operation(victim)
            except ORDINARY:
                pass
            Meddler.action = None
            if not isinstance(victim, collections.OrderedDict):
                equal(len(list(victim)), len(victim))


ANY = [
    repr, sorted, max, sum, all, set, pickle.dumps, dict.fromkeys, lambda c: Meddler() in c, lambda c: c == c.copy(),
    lambda c: json.dumps(c, default=str, skipkeys=True), lambda c: list(map(repr, c)), lambda c: "{}".format(*c),
    lambda c: functools.reduce(operator.add, c), lambda c: list(map(repr, itertools.product(c, c))), bytes, bytearray,
    lambda c: array.array("d", c), lambda c: collections.Counter(c), lambda c: list(map(repr, reversed(c)))
]
SEQUENCES = [lambda s: s.index(Meddler()), lambda s: s.count(Meddler()), lambda s: s.remove(Meddler()),
             lambda s: s[Meddler()], lambda s: s[Meddler():15], lambda s: s[15:Meddler():-2], lambda s: s * Meddler(),
             lambda s: s.insert(Meddler(), 1), lambda s: s.pop(Meddler()), lambda s: s.extend(meddling_items([1, 2])),
             lambda s: operator.setitem(s, Meddler(), 1), lambda s: operator.setitem(s, 15, Meddler()),
             lambda s: operator.setitem(s, slice(5, 15), meddling_items([1, 2])), lambda s: s.append(Meddler()),
             lambda s: operator.setitem(s, slice(10, 14, 2), meddling_items([1, 2])), lambda s: s.index(1, Meddler()),
             lambda s: operator.delitem(s, slice(Meddler(), 15, 2)), lambda s: operator.delitem(s, Meddler()),
             lambda s: operator.imul(s, Meddler()), lambda s: s < type(s)(meddlers())]


def test_lists():
    attack(meddlers, lambda victim: victim.extend(range(1000)), [
        *ANY, *SEQUENCES, list.sort, lambda s: s.sort(key=Meddler()), heapq.heapify, heapq.heappop,
        lambda s: heapq.heappush(s, Meddler()), lambda s: heapq.heappushpop(s, Meddler()),
        lambda s: bisect.insort(s, Meddler()), lambda s: struct.pack("20i", *s)])


def test_deques():
    attack(lambda: collections.deque(meddlers()), lambda victim: victim.extend(range(1000)),
           [*ANY, *SEQUENCES, lambda d: d.rotate(Meddler())])


def test_byte_arrays():
    attack(lambda: bytearray(20), lambda victim: victim.extend(bytes(9999)), [
        *SEQUENCES, lambda b: Meddler() in b, lambda b: b.find(Meddler()), lambda b: b.rfind(b"\0", Meddler()),
        lambda b: b.split(b"\0", Meddler()), lambda b: b.replace(b"\0", b"ab", Meddler()),
        lambda b: b.center(Meddler()), lambda b: b.join(meddling_items([b"a", b"b"])), lambda b: b.hex(":", Meddler()),
        lambda b: b.zfill(Meddler()), lambda b: struct.pack_into("i", b, 12, Meddler()),
        lambda b: struct.unpack_from("i", b, Meddler())
    ])
    attack(lambda: bytearray(b"%a and then %a"), lambda victim: victim.extend(bytes(9999)),
           [lambda b: b % (*meddlers(2), )])


def test_arrays():
    class Array(array.array):
        def clear(self):
            del self[:]

    attack(lambda: Array("i", range(20)), lambda victim: victim.extend(range(1000)),
           [*SEQUENCES, lambda a: a.fromlist(meddlers())])


def test_dicts():
    for kind in dict, collections.OrderedDict, functools.partial(collections.defaultdict, Meddler()):
        attack(lambda: kind(zip(meddlers(), meddlers())), lambda victim: victim.update(zip(range(2, 99), range(99))), [
            *ANY, lambda d: d[Meddler()], lambda d: d.pop(Meddler(), 0), lambda d: d.setdefault(Meddler()),
            lambda d: {Meddler(): 0, **d}, lambda d: d | d, lambda d: d.update({Meddler(): 0}), lambda d: d == {**d},
            lambda d: d.keys() & meddlers(), lambda d: d.items() ^ d.items(), lambda d: Meddler() in d.values(),
            lambda d: repr(d.items()), lambda d: d == dict.fromkeys(d, Meddler())])


def test_sets():
    binary = [
        set.union, set.intersection, set.difference, set.symmetric_difference, set.update, set.issubset,
        set.intersection_update, set.difference_update, set.symmetric_difference_update, set.isdisjoint, set.__eq__
    ]
    for operation in binary:
        other = set(meddlers())
        attack(lambda: set(meddlers()), lambda victim: victim.update(range(2, 999)),
               [lambda s: operation(s, other), lambda s: operation(other, s)])
    attack(lambda: set(meddlers()), lambda victim: victim.update(range(2, 999)),
           [*ANY, lambda s: s.add(Meddler()), lambda s: s.discard(Meddler())])


def test_a_buffer_cannot_be_resized_under_a_view():
    data, stream = bytearray(b"abc"), io.BytesIO(b"abc")
    with memoryview(data)[1:] as view, stream.getbuffer():
        for resize in (data.clear, data.pop, lambda: data.append(1), lambda: data.extend(b"x"),
                       lambda: data.__imul__(9), lambda: data.__setitem__(slice(1), b"long"), lambda: data.__init__(99),
                       stream.close, lambda: stream.write(bytes(99)), stream.truncate):
            with raises(BufferError):
                resize()
        equal(bytes(view), b"bc")
    data.clear()


def test_a_view_released_by_its_index():
    for operation in (lambda v: v[Meddler()]), (
            lambda v: v.__setitem__(Meddler(), 1)), lambda v: v.__setitem__(1, Meddler()):
        data = bytearray(9999)
        view = memoryview(data)
        Meddler.action = lambda: (view.release(), data.clear())
        with raises(ValueError, "released"):
            operation(view)


run_tests(globals())
