import itertools
import threading

import csp
from checks import equal, raises, run_tests


def until_error(results, kind):
    got = []
    with raises(kind):
        for value in results:
            got.append(value)
    return got


def test_order():
    offset = 3
    for count in 0, 1, 5, 100000:
        for workers in None, 1, 5:
            equal(list(csp.pmap(lambda n: n + offset, range(count), workers=workers)), list(range(3, count + 3)))
    equal(list(csp.pmap(str, iter([None, [1]]))), ["None", "[1]"])


def test_cheap_items_then_slow_ones():
    sizes = [1] * 5000 + [300000] * 30
    equal(list(csp.pmap(lambda size: sum(range(size)), sizes)), [size * (size - 1) // 2 for size in sizes])


def test_bad_arguments():
    with raises(ValueError, "workers"):
        csp.pmap(abs, [], workers=0)
    with raises(TypeError, "not callable"):
        csp.pmap([], abs)
    with raises(TypeError, "not iterable"):
        csp.pmap(abs, 3)


def test_an_endless_input_is_read_lazily():
    source = itertools.count()
    results = csp.pmap(abs, source, workers=2)
    equal(next(source), 0)
    equal(list(itertools.islice(results, 10**6)), list(range(1, 10**6 + 1)))
    assert next(source) < 10**6 + 300000


def test_errors_come_at_their_place():
    class Fragile:
        def __reduce__(self):
            return int, ("x",)

    def source():
        yield from range(3000)
        raise OSError

    expected = list(range(3000))
    equal(until_error(csp.pmap(lambda n: n + 0 // (3000 - n), range(9000)), ZeroDivisionError), expected)
    equal(until_error(csp.pmap(abs, source()), OSError), expected)
    equal(until_error(csp.pmap(abs, [*expected, threading.Lock(), 1]), csp.NotShareableError), expected)
    equal(until_error(csp.pmap(abs, [*expected, Fragile(), 1]), csp.ReceiveError), expected)
    equal(until_error(csp.pmap(lambda n: n if n < 3000 else threading.Lock(), range(9000)), csp.NotShareableError),
          expected)


def test_an_input_that_depends_on_the_output():
    channel, got = csp.Channel(1), []
    channel.send(1)
    for value in csp.pmap(lambda n: 2 * n, channel):
        got.append(value)
        channel.send(value) if value < 16 else channel.close()
    equal(got, [2, 4, 8, 16])


def test_a_result_that_cannot_be_rebuilt_comes_after_the_earlier_ones():
    class Fragile:
        def __reduce__(self):
            return int, ("not a number",)

    def work(item):
        if item == 0:
            return second_started.recv()
        second_started.send("first")
        return Fragile()

    second_started = csp.Channel()
    results = csp.pmap(work, range(2), workers=2)
    equal(next(results), "first")
    with raises(csp.ReceiveError):
        next(results)


run_tests(globals())
