"""What crosses between interpreters, and how."""
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import pathlib
import re
import threading
import typing
import uuid
import xml.etree.ElementTree

import csp
from checks import equal, raises, run_tests

DONE = object()
scale = 2


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: int
    tags: list = dataclasses.field(default_factory=list)


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Pair(typing.NamedTuple):
    left: int
    right: str = ""


class Refused(Exception):
    def __init__(self, who, why):
        super().__init__(f"{who}: {why}")
        self.who = who


def there_and_back(value):
    return csp.spawn(lambda same: same, value).join()


def test_data():
    for value in [None, True, -5, 2**200, -2**70, 1.5, 2j, "", "é\U0001f600\ud800", "x" * 10**6, b"y" * 10**6,
                  bytearray(b"z"), (), (1, [2, {3: {4}}]), frozenset("ab"), range(1, 9, 2), slice(1, None), ...,
                  Point(1, ["a"]), Colour.BLUE, Access.READ | Access.WRITE, Pair(1), collections.Counter("aab"),
                  collections.defaultdict(list, a=[1]), collections.deque([1], 5), collections.OrderedDict(b=1, a=2),
                  collections.namedtuple("Row", "a b")(1, 2), datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
                  decimal.Decimal("1.10"), fractions.Fraction(1, 3), pathlib.Path("/a/b"), re.compile("a+", re.I),
                  uuid.UUID(int=5), list[int], int | None]:
        equal(there_and_back(value), value)


def test_the_copy_is_taken_at_the_call():
    channel, value = csp.Channel(1), [1]
    channel.send(value)
    value.append(2)
    equal(channel.recv(), [1])


def test_cycles_and_repeats():
    inner = []
    outer = (inner, inner)
    inner.append(outer)
    copy = there_and_back(outer)
    assert copy[0] is copy[1] and copy[0][0] is copy and copy is not outer


def test_identity_is_kept():
    for value in DONE, dataclasses.MISSING, Colour.RED, Point, re, len, functools.reduce, csp.CLOSED:
        assert there_and_back(value) is value
    assert csp.spawn(lambda value: value is DONE, DONE).join()


def test_classes_work_on_the_other_side():
    def use():
        return dataclasses.replace(Point(1), x=2), Colour(2), Colour["RED"].value, Pair(1)._asdict(), repr(Point(3))

    equal(csp.spawn(use).join(), use())


def test_exceptions():
    def fail():
        raise Refused("me", "no")

    with raises(Refused, "me: no") as caught:
        csp.spawn(fail).join()
    equal(caught.error.who, "me")


def test_closures_defaults_and_submodules():
    offset = 10

    def compute(n, step=1, *, extra=100):
        return n * scale + offset + step + extra, xml.etree.ElementTree.Element("a").tag

    equal(csp.spawn(compute, 3).join(), (117, "a"))


def test_a_rebound_global_is_sent_again():
    global scale
    jobs, results = csp.Channel(), csp.Channel()
    csp.spawn(lambda: [results.send(job()) for job in jobs])
    with jobs:
        for scale in 5, 6, 2:
            jobs.send(lambda: scale)
            equal(results.recv(), scale)


def test_the_culprit_is_named():
    class Holder:
        def __init__(self):
            self.lock = threading.Lock()

    channel = csp.Channel(1)
    with raises(csp.NotShareableError, "message['rows'][1].lock"):
        channel.send({"rows": [0, Holder()]})
    with open(__file__) as file:
        for value in file, (n for n in ()), csp.go(int):
            with raises(csp.NotShareableError):
                channel.send(value)
    equal(len(channel), 0)
    with raises(csp.NotShareableError, "result"):
        csp.spawn(threading.Lock).join()


def test_a_message_that_cannot_be_rebuilt_is_used_up():
    class Fragile:
        def __getstate__(self):
            return 1

        def __setstate__(self, state):
            raise KeyError(state)

    channel = csp.Channel(2)
    channel.send(Fragile())
    channel.send("next")
    with raises(csp.ReceiveError) as caught:
        channel.recv()
    equal((type(caught.error.__cause__), channel.recv()), (KeyError, "next"))


run_tests(globals())
