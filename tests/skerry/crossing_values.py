"""How exceptions, deep structures, sockets, dates and decimals cross."""
import collections
import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from datetime import date, datetime, time as clock, timedelta, timezone, tzinfo
from decimal import Decimal

import csp
from checks import effort, equal, raises, run_tests

DEPTH = effort(20_000)


def copy_of(value):
    channel = csp.Channel(1)
    channel.send(value)
    return channel.recv()


def raised_there(make):
    def fail():
        raise make()

    with raises(BaseException) as caught:
        csp.spawn(fail).join()
    return caught.error


class Refused(Exception):
    __slots__ = "guard",


def test_an_exception_keeps_its_type():
    def make():
        shared = ["kept"]
        error = Refused("no", threading.Lock())
        error.rows = [shared, *[Link(n) for n in range(20)], csp.Channel(), threading.Lock()]
        error.guard, error.first, error.second = threading.RLock(), shared, shared
        error.add_note("noted")
        return error

    error = raised_there(make)
    equal((type(error), error.args[0], error.first, error.__notes__), (Refused, "no", ["kept"], ["noted"]))
    assert error.first is error.second and "lock" in error.args[1] and "RLock" in error.guard
    assert error.rows.startswith("[['kept'], ")


def test_an_exception_with_a_recipe_keeps_its_type():
    class Stubborn(Exception):
        def __reduce__(self):
            return Stubborn, (self.source,)

    class Unprintable:
        __slots__ = "lock",

        def __repr__(self):
            raise ValueError

    def make():
        inner = Stubborn("inner")
        inner.source = Unprintable()
        inner.source.lock = threading.Lock()
        return ExceptionGroup("all", [inner, OSError(2, "gone", threading.Lock()), json.JSONDecodeError("m", "d", 0),
                                      subprocess.CalledProcessError(3, "c", output=(n for n in ()))])

    stubborn, missing, malformed, failed = raised_there(make).exceptions
    equal((type(stubborn), stubborn.source), (Stubborn, "<Unprintable object>"))
    equal((type(missing), missing.errno, malformed.doc, failed.returncode), (FileNotFoundError, 2, "d", 3))


def test_a_traceback_crosses():
    def look():
        try:
            1 / 0
        except ZeroDivisionError:
            return sys.exc_info()

    equal(traceback.format_exception(*csp.spawn(look).join()), traceback.format_exception(*look()))


class Link:
    def __init__(self, rest):
        self.rest = rest


class Pickled(Link):
    def __reduce__(self):
        return Pickled, (self.rest,)


Cons = collections.namedtuple("Cons", "rest")


def chained(rest):
    error = ValueError()
    error.__cause__ = rest
    return error


def chain(wrap, depth, end=None):
    for _ in range(depth):
        end = wrap(end)
    return end


def length(head, unwrap):
    count = 0
    while head is not None:
        head, count = unwrap(head), count + 1
    return count


def test_depth_is_bounded_by_memory():
    first, rest = (lambda held: held[0]), (lambda held: held.rest)
    for wrap, unwrap in [(lambda end: [end], first), (lambda end: (end,), first), (lambda end: {0: end}, first),
                         (Link, rest), (Pickled, rest), (Cons, rest), (lambda end: collections.deque([end]), first),
                         (chained, lambda error: error.__cause__), (lambda end: lambda: end, lambda held: held())]:
        head = chain(wrap, DEPTH)
        equal(csp.go(lambda: length(copy_of(head), unwrap)).join(), DEPTH)
    equal(csp.spawn(length, chain(Link, DEPTH), rest).join(), DEPTH)


def test_a_long_ring():
    links = [Link(None) for _ in range(DEPTH)]
    for index, link in enumerate(links):
        link.back, link.rest = links[index - 1], links[(index + 1) % DEPTH]
    start = link = copy_of(links[0])
    for _ in range(DEPTH):
        assert link.rest.back is link
        link = link.rest
    assert link is start


def test_a_task_may_wait_deep_in_a_message():
    class Slow:
        def __reduce__(self):
            time.sleep(0.001)
            return time.sleep, (0.001,)

    def both():
        tasks = [csp.go(copy_of, chain(Link, 3000, Slow())) for _ in range(2)]
        return [length(task.join(), lambda link: link.rest) for task in tasks]

    equal(csp.spawn(both, memory_limit=256 << 20).join(), [3000, 3000])


def test_depth_counts_against_the_memory_limit():
    def send():
        head = chain(Link, 60_000)
        with raises(MemoryError):
            csp.Channel(1).send(head)
        return copy_of([[1]])

    equal(csp.spawn(send, memory_limit=12 << 20).join(), [[1]])


def test_a_deep_culprit_has_a_short_path():
    with raises(csp.NotShareableError, "message.rest.rest") as caught:
        copy_of(chain(Link, DEPTH, {"lock": threading.Lock()}))
    assert ".rest ... .rest" in str(caught.error) and "['lock'] is a" in str(caught.error)
    assert len(str(caught.error)) < 400


def test_a_recipe_with_no_end_is_refused():
    class Endless:
        def __reduce__(self):
            return id, (Endless(),)

    with raises(RecursionError):
        csp.spawn(lambda: copy_of(Endless())).join()
    circular = Pickled(None)
    circular.rest = circular
    with raises(csp.NotShareableError, "needed to build itself"):
        copy_of(circular)


def open_descriptors():
    return len(os.listdir("/proc/self/fd"))


def test_the_receiver_owns_a_duplicate_of_a_socket():
    def answer(connection):
        with connection:
            connection.sendall(connection.recv(2).upper())
            return type(connection), connection.gettimeout(), connection.get_inheritable(), connection.family

    near, far = socket.socketpair()
    far.settimeout(30)
    with far, far.makefile():
        handle = csp.spawn(answer, far)
    with near:
        near.sendall(b"hi")
        equal((near.recv(2), near.recv(1)), (b"HI", b""))
    equal(handle.join(), (socket.socket, 30.0, False, socket.AF_UNIX))
    equal(copy_of(far).fileno(), -1)


def test_interpreters_accept_from_one_socket():
    def greet(listener, word):
        with listener, listener.accept()[0] as connection:
            connection.sendall(word)

    with socket.create_server(("127.0.0.1", 0)) as server, csp.Group() as group:
        heard = set()
        for word in b"a", b"b":
            group.spawn(greet, server, word)
        for _ in range(2):
            with socket.create_connection(server.getsockname()) as client:
                heard.add(client.recv(1))
    equal(heard, {b"a", b"b"})


def test_a_message_leaks_no_descriptor():
    with socket.socket() as source:
        class Holder:
            held = source

        before = open_descriptors()
        channel = csp.Channel(2)
        channel.send([source, source])
        channel.send(Holder)
        equal(open_descriptors(), before + 2)
        with raises(TimeoutError):
            channel.send(source, timeout=0)
        with raises(csp.NotShareableError):
            channel.send([source, threading.Lock()])
        del channel
        equal(open_descriptors(), before)

        handle = csp.spawn(lambda same: same, source)
        handle.join().close()
        started = csp.Channel()
        killed = csp.spawn(lambda kept: (started.send(None), time.sleep(60)), source)
        started.recv()
        killed.kill()
        csp.select(killed)
        equal(open_descriptors(), before)


class Fixed(tzinfo):
    def utcoffset(self, moment):
        return timedelta(hours=3)


def test_dates_and_decimals_arrive_exactly():
    class Money(Decimal):
        pass

    named, odd = timezone(timedelta(hours=-2), "west"), timezone(timedelta(microseconds=-1))
    values = [Decimal(text) for text in ["0", "-0.00", "1.10", "9" * 19, "9" * 20, "-" + "7" * 38, "3" * 500 + "E-9",
                                         "1E+999999999999999999", "-Infinity", "NaN", "-sNaN123", "NaN" + "1" * 50]]
    values += [date(1, 1, 1), date(9999, 12, 31), datetime(2020, 2, 29, 23, 59, 58, 999_999, fold=1), clock(1, 2, 3, 4),
               datetime(2020, 1, 1, tzinfo=named), clock(fold=1, tzinfo=odd), datetime.now(timezone.utc), named,
               timedelta(-1, 2, 3), timedelta.max - timedelta(0), timedelta.min + timedelta(0), Money("1.5")]
    arrived = csp.spawn(lambda same: same, values).join()
    equal([(type(value), repr(value)) for value in arrived], [(type(value), repr(value)) for value in values])
    equal(csp.spawn(lambda amount: amount / 3, Decimal(1)).join(), Decimal(1) / 3)

    zone = Fixed()
    zone.since = datetime(2000, 1, 1, tzinfo=zone)
    moment, again, day, same_day = copy_of([zone.since, zone.since, values[12], values[12]])
    assert moment == zone.since and moment.tzinfo is again.tzinfo and moment.tzinfo.since == moment and day is same_day
    del zone.since, moment.tzinfo.since


run_tests(globals())
