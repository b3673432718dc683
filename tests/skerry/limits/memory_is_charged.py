"""Whatever a script causes to be allocated counts against its limit, and stops counting when it is freed."""
import ast
import sys
import threading
import zlib

import csp
from checks import equal, raises, run_tests

MIB = 1 << 20
LIMIT = 4 * MIB


def used():
    return csp.stats()["memory_bytes"]


def count_until_refused(make):
    kept = []
    try:
        while len(kept) < 100_000:
            kept.append(make())
    except MemoryError:
        count = len(kept)
        kept.clear()
        return count
    raise AssertionError("the limit was never met")


def check_cost(make, least_bytes):
    count = csp.spawn(count_until_refused, make, memory_limit=LIMIT).join()
    assert 0 < count <= LIMIT // least_bytes, count


def test_channels_and_timers():
    check_cost(csp.Channel, 200)
    check_cost(lambda: csp.Channel(100), 500)
    check_cost(lambda: csp.Channel(1000, ordered=False), 3000)
    check_cost(lambda: csp.Channel(name="n" * 10_000), 10_000)
    check_cost(lambda: csp.after(3600), 600)


def test_the_slots_of_a_drained_channel():
    def drained():
        channel = csp.Channel(1024)
        for number in range(1024):
            channel.send(number)
        for number in range(1024):
            channel.recv()
        return channel
    check_cost(drained, 16 * 1024)


def test_a_large_buffer_shrinks_as_it_drains():
    def fill_and_drain():
        channel = csp.Channel(None)
        before = used()
        for number in range(70_000):
            channel.send(number)
        for number in range(70_000):
            equal(channel.recv(), number)
        return used() - before
    assert csp.spawn(fill_and_drain, memory_limit=64 * MIB).join() < MIB // 2


def test_received_messages_stop_counting_at_once():
    def send_and_receive():
        channel = csp.Channel(1)
        channel.send(bytearray(MIB))
        channel.recv()
        return len(bytes(3 * MIB))
    equal(csp.spawn(send_and_receive, memory_limit=LIMIT).join(), 3 * MIB)


def test_the_handles_of_tasks_that_have_ended():
    def ended(name):
        handle = csp.go(int, name=name)
        handle.join()
        return handle
    check_cost(lambda: ended("task"), 500)
    check_cost(lambda: ended("n" * 10_000), 10_000)


def test_the_stack_of_a_parked_task():
    def cost_of_parking(depth):
        def descend(left):
            try:
                return next(map(descend, [left - 1])) if left else gate.recv()
            except RecursionError:
                return gate.recv()
        gate = csp.Channel()
        before = used()
        handle = csp.go(descend, depth)
        csp.go(int).join()
        cost = used() - before
        gate.send(None)
        handle.join()
        return cost
    shallow, deep = (csp.spawn(cost_of_parking, depth, memory_limit=LIMIT).join() for depth in (0, 200))
    assert deep > shallow + 32 * 1024, (shallow, deep)


def test_threads():
    def cost_of_threads():
        gate = csp.Channel()
        before = used()
        for _ in range(10):
            threading.Thread(target=csp.select, args=(gate,)).start()
        cost = used() - before
        gate.close()
        return cost
    assert csp.spawn(cost_of_threads, memory_limit=64 * MIB).join() > 10 * 32 * 1024


def test_code_and_syntax_trees():
    check_cost(lambda: compile("x = " + repr("s" * 20_000), "<test>", "exec"), 20_000)
    check_cost(lambda: compile("def f():\n" + " a = b\n" * 200, "<test>", "exec"), 200 * 40)
    for flags in 0, ast.PyCF_ONLY_AST:
        with raises(MemoryError):
            csp.spawn(lambda flags: bool(compile("a\n" * 200_000, "<test>", "exec", flags)), flags,
                      memory_limit=LIMIT).join()


def test_zlib_streams():
    check_cost(lambda: zlib.compressobj(), 256 * 1024)
    check_cost(lambda: zlib.compressobj(wbits=31).copy(), 256 * 1024)
    check_cost(lambda: zlib.decompressobj(), 32 * 1024)


def test_the_definitions_of_classes_in_messages():
    def send_versions():
        class Changing:
            table = bytearray(100_000)
        channel = csp.Channel(None)

        def send():
            Changing.version = len(channel)
            channel.send(Changing)
        return count_until_refused(send)
    assert 0 < csp.spawn(send_versions, memory_limit=LIMIT).join() <= LIMIT // 100_000


def test_native_copies_of_one_long_string():
    def lengthen_path(action):
        sys.path[:] = ["d" * 100_000] * 1000
        with raises(MemoryError):
            action()
    for action in lambda: __import__("no_such_module"), lambda: csp.spawn(int):
        csp.spawn(lengthen_path, action, memory_limit=LIMIT).join()

    def print_chain():
        message, error = "m" * 100_000, None
        for _ in range(500):
            error, cause = ValueError(message), error
            error.__cause__ = cause
        with raises(MemoryError):
            sys.excepthook(ValueError, error, None)
        return csp.stats()["peak_memory_bytes"]
    assert csp.spawn(print_chain, memory_limit=LIMIT).join() > LIMIT // 2


def hold(size, ready, gate):
    try:
        kept = bytearray(size)
    except MemoryError:
        kept = None
    ready.send(kept is not None)
    csp.select(gate)


def test_children_count_within_their_parent():
    def family(depth):
        if depth > 0:
            return csp.spawn(family, depth - 1).join()
        ready, gate, granted, children = csp.Channel(), csp.Channel(), [], []
        for _ in range(4):
            children.append(csp.spawn(hold, 3 * MIB, ready, gate, memory_limit=1 << 40))
            granted.append(ready.recv())
        gate.close()
        for child in children:
            child.join()
        return granted, len(bytes(7 * MIB))
    for depth in 0, 2:
        equal(csp.spawn(family, depth, memory_limit=8 * MIB).join(), ([True, True, False, False], 7 * MIB))


def test_idle_children_count():
    def cost_of_children():
        ready, gate = csp.Channel(), csp.Channel()
        before = used()
        for _ in range(10):
            csp.spawn(hold, 0, ready, gate)
            ready.recv()
        cost = used() - before
        gate.close()
        return cost
    assert csp.spawn(cost_of_children, memory_limit=64 * MIB).join() > 10 * 32 * 1024


def test_a_failure_does_not_lift_the_limit():
    def fail(results):
        class Greedy(Exception):
            def __str__(self):
                try:
                    results.send(len(bytes(200 * MIB)))
                except MemoryError:
                    results.send("refused")
                return "greedy"
        raise Greedy
    results = csp.Channel(None)
    with raises(Exception):
        csp.spawn(fail, results, memory_limit=LIMIT).join()
    equal(results.recv(), "refused")


run_tests(globals())
