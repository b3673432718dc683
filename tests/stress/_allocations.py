"""A little of everything, with no module of the library, so that it is quick enough to run for each allocation."""
import _collections
import _functools
import _io
import _struct
import _weakref
import itertools
import marshal

import csp


class Base:
    __slots__ = "first", "__weakref__"

    def __init__(self, first):
        self.first = first

    def __enter__(self):
        return self

    def __exit__(self, *error):
        return None


class Point(Base):
    __match_args__ = "first", "second"

    def __init__(self, first, *, second=2):
        super().__init__(first)
        self.second = second

    @property
    def both(self):
        return [self.first, self.second]


def numbers(count):
    try:
        yield from (number**40 for number in range(count))
    finally:
        count = str(count)


async def awaited(*values, **more):
    return values, more


def relay(source, target):
    with target:
        for point in source:
            target.send({"both": point.both, "error": KeyError(point)})


with Point(1.5, second={"a": (1, b"x")}) as point:
    match point:
        case Point(float(first), {"a": [_, *rest], **others}):
            text = f"{first:>9.2f} {rest!r} {others} " + "%s %5d é" % (point.both, 7**30) + "{0[1]}".format("ab")
words = sorted({word.upper(): len(word) for word in text.split()}.items(), key=lambda pair: pair[::-1])
sets = set(numbers(9)) ^ frozenset(map(abs, range(-9, 9))), bytearray(text.encode()).replace(b" ", b"--").decode()
pairs = list(itertools.chain(itertools.permutations("abc"), zip(words, enumerate(_collections.deque(text, 5)))))
total = _functools.reduce(_functools.partial(max, 1), divmod(10**99, 7**50)), int("9" * 99), _weakref.ref(point)
stream = _io.TextIOWrapper(_io.BytesIO(), "utf-8")
print(marshal.loads(marshal.dumps(pairs)), _struct.unpack("2q", memoryview(bytes(20))[4:]), file=stream)
try:
    try:
        awaited(*"ab", **{"c": eval("[x for x in range(3)]")}).send(None)
    except StopIteration as stop:
        raise ExceptionGroup("both", [KeyError(stop.value), ValueError()]) from stop
except* (KeyError, ValueError) as group:
    repr(group)
for start in csp.go, csp.spawn:
    source, target = csp.Channel(1), csp.Channel(1)
    with source:
        source.send(point)
    start(relay, source, target).join()
    csp.select(target, csp.after(99))
