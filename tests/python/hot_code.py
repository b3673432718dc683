"""Code that has run long enough to be compiled behaves as it did before: its frames, errors, finalizers and numbers."""
import gc
import math
import sys
import traceback
import weakref

from checks import equal, raises, run_tests

HOT = 12_000


def test_ints_outgrow_their_words():
    def run(value, step):
        for _ in range(HOT):
            value = value + step
        return value
    for limit in 2**50, 2**63, -2**50, -2**63:
        step = 1 if limit > 0 else -1
        equal(run(0, step), HOT * step)
        equal(run(limit - step * (HOT - 5), step), limit + 5 * step)


def test_division_rounds_down():
    def divide(n, d):
        return n // d, n % d, n // 7, n % 7, n // 8, n % 8, n * 4099 // 1000003, n * 4099 % 1000003
    for n in [*range(-HOT, HOT), 2**50 - 1, -2**50]:
        d = n % 13 + 1
        equal(divide(n, d), (*divmod(n, d), *divmod(n, 7), *divmod(n, 8), *divmod(n * 4099, 1000003)))
    equal(divide(7, -2)[:2], (-4, -1))
    with raises(ZeroDivisionError):
        divide(1, 0)


def test_a_nan_keeps_its_identity():
    def run(x):
        for _ in range(HOT):
            y = x - x
            z = y
            same = y is z, y == z, [y] == [z]
        return same
    equal(run(1.0), (True, True, True))
    equal(run(math.inf), (True, False, True))


def test_a_traceback_shows_inlined_calls():
    def inner(n, items):
        doubled = n * 2
        return items[doubled]

    def outer(n, items):
        return inner(n + 1, items) + 1

    items = [0] * (2 * HOT)
    try:
        for n in range(HOT):
            outer(n, items)
    except IndexError as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        lines = [entry.line for entry in traceback.extract_tb(error.__traceback__)]
    equal(lines, ["outer(n, items)", "return inner(n + 1, items) + 1", "return items[doubled]"])
    equal((frames[1].f_locals["n"], frames[2].f_locals["doubled"]), (HOT - 1, 2 * HOT))


def test_a_callee_sees_its_callers_variables():
    def look():
        frame = sys._getframe(1)
        return frame.f_locals["total"], frame.f_lineno - frame.f_code.co_firstlineno

    def run():
        total = 0.0
        for n in range(HOT):
            total += 0.5
            assert look() == (total, 4)
    run()


def test_finalizers_are_prompt():
    events = []

    class Noisy:
        def __del__(self):
            events.append(sys._getframe(1).f_locals["n"])

    class Plain:
        pass

    for n in range(HOT):
        box = [Noisy()]
        assert len(events) == n
        box[0] = None
        assert events[-1] == n
        plain = Plain()
        reference = weakref.ref(plain)
        plain = None
        assert reference() is None


def test_what_was_read_outlives_its_place():
    class Node:
        def __init__(self, value):
            self.value = value

    node, total = Node([0]), 0
    for n in range(HOT):
        old = node.value
        node.value = [n + 1]
        filler = [-1]
        total += old[0] + filler[0]
    equal(total, sum(range(HOT)) - HOT)


def test_counts_are_left_as_they_were():
    token = object()

    def same(value, other=token):
        return value if value is other else (value, other)

    def run():
        for n in range(HOT):
            first, second = same(n)
            row = [same(token), second]
            row[0] = first
    before = sys.getrefcount(token)
    run()
    equal(sys.getrefcount(token), before)


def test_compiled_code_keeps_nothing_alive():
    def make():
        class Temporary:
            def method(self):
                return 1
        return Temporary

    def run(instance):
        return sum([instance.method() for _ in range(HOT)])
    kind = make()
    equal(run(kind()), HOT)
    references = weakref.ref(kind), weakref.ref(kind.method)
    del kind
    gc.collect()
    equal([reference() for reference in references], [None, None])
    equal(run(make()()), HOT)


def test_code_may_die_as_it_returns():
    namespace = {}
    exec("def once(holder):\n    holder.clear()\n    return 1", namespace)
    holder = [namespace.pop("once")]
    for _ in range(HOT):
        holder[0]([])
    equal(holder[0](holder), 1)


def test_one_code_with_two_sets_of_globals():
    def read():
        return len(marker)  # noqa: F821
    functions = [type(read)(read.__code__, names) for names in ({"marker": "a"}, {"marker": "b", "len": ord})]
    equal(sum(functions[n // 7 % 2]() for n in range(14 * 1000)), 7 * 1000 * (1 + ord("b")))


def test_the_recursion_limit_counts_inlined_calls():
    def leaf():
        return 1

    def descend(reached):
        reached[0] += leaf()
        descend(reached)

    depths = set()
    for _ in range(15):
        reached = [0]
        with raises(RecursionError):
            descend(reached)
        depths.add(reached[0])
    equal(len(depths), 1)


def test_a_tracer_may_start_in_a_hot_loop():
    lines = []

    def tracer(frame, event, _):
        lines.append((event, frame.f_lineno - frame.f_code.co_firstlineno))
        return tracer

    def start(n):
        if n == HOT - 1:
            sys._getframe(1).f_trace = tracer
            sys.settrace(tracer)

    def run():
        for n in range(HOT):
            start(n)
            n += 1
        return n
    try:
        run()
    finally:
        sys.settrace(None)
    equal(lines, [("line", 3), ("line", 1), ("line", 4), ("return", 4)])


def test_generators_take_what_is_sent_and_thrown():
    def accumulate():
        total = 0
        while True:
            try:
                total += yield total
            except KeyError:
                total = 0.5

    def relay():
        yield from accumulate()

    for generator in accumulate(), relay():
        next(generator)
        equal([generator.send(1) for _ in range(HOT)][-1], HOT)
        equal(generator.throw(KeyError), 0.5)
        equal(generator.send(2), 2.5)


def test_an_exhausted_iterator_stays_so():
    for _ in range(HOT):
        items = [1]
        iterator = iter(items)
        for _ in iterator:
            pass
        items.append(2)
        assert next(iterator, None) is None


def test_an_operator_may_decline():
    class Even:
        def __mul__(self, number):
            return number if number != HOT else NotImplemented

    even = Even()
    with raises(TypeError, "unsupported operand type(s) for *: 'Even' and 'int'"):
        for n in range(HOT + 1):
            assert even * n == n


run_tests(globals())
