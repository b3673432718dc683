"""Computations that never return to Python code, each stopped by a time limit, a kill and a cancel."""
import collections
import csv
import fractions
import functools
import heapq
import io
import itertools
import json
import marshal
import math
import operator
import re
import statistics
import threading
import time

import csp
from checks import effort, equal, raises, run_tests

ENDLESS = 10**15
MANY = 10**6


def shared(wrap=lambda part: (part, part), leaf=()):
    """Sixty objects, with 2**60 paths through them."""
    for _ in range(60):
        leaf = wrap(leaf)
    return leaf


def shared_lists():
    return shared(lambda part: [part, part])


def diamonds():
    return shared(lambda base: type("Join", (type("Left", (base,), {}), type("Right", (base,), {})), {}), object)


def long_strs():
    return "a" * MANY * 10 + "b", "a" * MANY * 10 + "c"


def exhaust(items):
    collections.deque(items, maxlen=0)


def echo_for_ever():
    channel = csp.Channel(1)
    channel.send(None)
    exhaust(map(channel.send, channel))


# These draw from a source of items, before which a cancel lands promptly.
DRAWING = {
    "sum of a range": lambda: sum(range(ENDLESS)),
    "max of a range of big ints": lambda: max(range(10**30, 10**40)),
    "any of repeat": lambda: any(itertools.repeat(0)),
    "all of cycle": lambda: all(itertools.cycle([1, 2])),
    "in count": lambda: -1 in itertools.count(),
    "callable iterator": lambda: exhaust(iter(int, 1)),
    "filter": lambda: next(filter(None, itertools.repeat(0))),
    "zip": lambda: exhaust(zip(itertools.count(), itertools.count())),
    "islice": lambda: next(itertools.islice(itertools.count(), ENDLESS, None)),
    "chain of nothing": lambda: next(itertools.chain.from_iterable(itertools.repeat(()))),
    "groupby": lambda: exhaust(itertools.groupby(itertools.repeat(0))),
    "product": lambda: exhaust(itertools.product(range(10), repeat=20)),
    "permutations": lambda: exhaust(itertools.permutations(range(100))),
    "set": lambda: set(itertools.repeat(0)),
    "dict": lambda: dict(itertools.repeat((0, 0))),
    "reduce": lambda: functools.reduce(operator.xor, range(ENDLESS)),
    "fsum": lambda: math.fsum(range(ENDLESS)),
    "a channel that is never empty": echo_for_ever,
    "the library's code called for each item": lambda: exhaust(map(fractions.Fraction, itertools.count())),
}

# These give way only after a while, so only the first few are also cancelled.
OTHERS = {
    "equal tuples": lambda: shared() == shared(),
    "hash": lambda: hash(shared()),
    "backtracking, called by the library": lambda: re.match("(a*)*b", "a" * 100),
    "a source drawn by the library": lambda: statistics.fmean(range(ENDLESS)),
    "ordered lists": lambda: shared_lists() < shared_lists(),
    "equal dicts": lambda: operator.eq(*(shared(lambda part: {0: part, 1: part}) for _ in range(2))),
    "equal deques": lambda: operator.eq(*(shared(lambda part: collections.deque([part, part])) for _ in range(2))),
    "a key": lambda: {shared(): 0},
    "in a list": lambda: shared() in [shared()],
    "sort": lambda: sorted([shared(), shared()]),
    "sort by a native key": lambda: sorted([[0] * MANY] * MANY, key=operator.methodcaller("count", 1)),
    "sort of long strs": lambda: sorted(long_strs() * MANY),
    "heap": lambda: heapq.heapify([shared(), shared()]),
    "repr": lambda: repr(shared()),
    "json": lambda: json.dumps(shared_lists()),
    "marshal": lambda: marshal.dumps(shared(), 2),
    "isinstance": lambda: isinstance(0, shared()),
    "issubclass": lambda: issubclass(int, shared()),
    "dir": lambda: dir(diamonds()),
    "split": lambda: shared(lambda part: ExceptionGroup("", [part, part]), KeyError()).subgroup(OSError),
    "one long str many times": lambda: operator.contains([long_strs()[0]] * MANY, long_strs()[1]),
    "prefixes": lambda: long_strs()[0].startswith(long_strs()[1:] * MANY),
    "percent": lambda: "%.0r" * MANY % (long_strs()[:1] * MANY),
    "format": lambda: ("{0!r:.0}" * MANY).format(long_strs()[0]),
    "colliding hashes": lambda: set(range(0, MANY * (2**61 - 1), 2**61 - 1)),
    "one list many times": lambda: sum(map(sum, [[0] * MANY] * MANY)),
    "one set many times": lambda: set().union(*[set(range(MANY // 10))] * MANY),
    "possessive repeat": lambda: re.match("(?:(?:){4000000000}+){4000000000}+", ""),
    "a line with no end": lambda: open("/dev/zero", "rb", buffering=0).readline(),
    "a buffered line with no end": lambda: open("/dev/zero", "rb", buffering=16).readline(),
    "csv": lambda: csv.writer(io.StringIO(), lineterminator="\n" * MANY).writerow(["a" * MANY]),
}
CANCELLED = [*DRAWING, *list(OTHERS)[:4]]
COMPUTATIONS = DRAWING | OTHERS


def announce_and_run(computation, ready):
    ready.send(None)
    computation()


def started(start, name):
    ready = csp.Channel()
    handle = start(announce_and_run, COMPUTATIONS[name], ready, name=name)
    ready.recv()
    with raises(TimeoutError):
        handle.join(timeout=0.02)
    return handle


def test_a_time_limit():
    for name, computation in COMPUTATIONS.items():
        with raises(csp.Stopped, "time"):
            csp.spawn(computation, name=name, time_limit=0.05).join()


def test_a_kill():
    for name in COMPUTATIONS:
        handle = started(csp.spawn, name)
        handle.kill()
        with raises(csp.Stopped, "killed"):
            handle.join()


def test_a_cancel_from_a_task_of_the_same_thread():
    for name in CANCELLED:
        handle = started(csp.go, name)
        handle.cancel()
        with raises(csp.Stopped, "cancelled"):
            handle.join()


def test_a_cancel_from_another_interpreter():
    for name in "sum of a range", "hash":
        handle = started(csp.spawn, name)
        handle.cancel()
        with raises(csp.Stopped, "cancelled"):
            handle.join()


def test_timers_fire_between_tasks_that_wake_each_other():
    there, back = csp.Channel(), csp.Channel()
    handles = [csp.go(any, map(back.send, there)), csp.go(any, map(there.send, back))]
    there.send(1)
    time.sleep(0.01)
    for handle in handles:
        handle.cancel()
    for handle in handles:
        with raises(csp.Stopped, "cancelled"):
            handle.join()


def test_a_thread_is_made_to_switch():
    flags = {"running": True}
    thread = threading.Thread(target=all, args=[map(flags.get, itertools.repeat("running"))])
    thread.start()
    time.sleep(0.01)
    flags["running"] = False
    thread.join()


def test_a_cancel_loses_no_item():
    for wrap in iter, enumerate, lambda items: zip(items, itertools.count()), lambda items: map(abs, items):
        channel, taken = csp.Channel(None), []
        for number in range(50000):
            channel.send(number)
        handle = csp.go(taken.extend, wrap(channel))
        while not taken:
            time.sleep(0)
        handle.cancel()
        with raises(csp.Stopped, "cancelled"):
            handle.join()
        equal(len(taken) + len(channel), 50000)


def test_a_cancel_does_not_land_in_a_short_call():
    def work():
        handle.cancel()
        steps.append({(1, (2, "three")): sum(range(3))} == {(1, (2, "three")): 3})
        steps.append(repr(sorted(zip("ba", itertools.count()))))
        time.sleep(60)

    steps = []
    handle = csp.go(work)
    with raises(csp.Stopped, "cancelled"):
        handle.join()
    equal(steps, [True, "[('a', 1), ('b', 0)]"])


def test_a_finally_block_holds_a_cancel_back_from_a_native_loop():
    def work():
        try:
            pass
        finally:
            handle.cancel()
            totals.append(sum(range(MANY)))
        sum(range(ENDLESS))

    totals = []
    handle = csp.go(work)
    with raises(csp.Stopped, "cancelled"):
        handle.join()
    equal(totals, [MANY * (MANY - 1) // 2])


def test_a_generator_that_ran_under_a_shield_is_cancelled_elsewhere():
    def rounds():
        while True:
            for _ in range(3):
                pass
            yield

    def work():
        generator = rounds()
        try:
            pass
        finally:
            handle.cancel()
            steps.append(next(generator))
        steps.append(next(generator))

    steps = []
    handle = csp.go(work)
    with raises(csp.Stopped, "cancelled"):
        handle.join()
    equal(steps, [None])


def test_copying_a_container_is_still_one_step():
    def change():
        while not done:
            table["extra"] = 0
            time.sleep(0)
            del table["extra"]
            time.sleep(0)

    size = min(effort(50000), 50000)  # a sanitizer could make the copy a long call, which does give way
    table, done = dict.fromkeys(range(size), 0), False
    handle = csp.go(change)
    for _ in range(10):
        assert len(list(table.items())) >= size
        assert len(dict(zip(table, itertools.count()))) >= size
    done = True
    handle.join()


def test_a_large_list_is_never_seen_in_the_middle_of_a_sort():
    def watch():
        while not done:
            lengths.add(len(rows))
            time.sleep(0)

    rows, lengths, done = [(number * 7919 % 50021,) for number in range(50000)], set(), False
    handle = csp.go(watch)
    time.sleep(0.001)
    rows.sort()
    done = True
    handle.join()
    assert lengths <= {50000}, lengths


run_tests(globals())
