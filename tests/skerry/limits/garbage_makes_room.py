"""Garbage is collected before it causes a MemoryError, and before it piles up where there is no limit."""
import gc
import io
import threading

import csp
from checks import equal, raises, run_tests

MIB = 1 << 20


def cycle_with(payload):
    node = {"payload": payload}
    node["self"] = node
    return node


def test_churn_under_a_limit():
    def churn(size):
        for _ in range(60 * MIB // size):
            cycle_with(bytes(size))
    for size in 20_000, MIB, 3 * MIB, 6 * MIB:
        csp.spawn(churn, size, memory_limit=8 * MIB).join()


def test_a_request_that_only_garbage_has_room_for():
    def replace(make):
        node = cycle_with(make(5 * MIB))
        gc.collect()
        del node
        return len(bytes(6 * MIB))
    makers = [
        bytes, bytearray, lambda size: "x" * size, lambda size: [None] * (size // 8), lambda size: (bytes(size),),
        lambda size: io.BytesIO(bytes(size)), lambda size: [bytes(1000) for _ in range(size // 1050)],
    ]
    for make in makers:
        equal(csp.spawn(replace, make, memory_limit=8 * MIB).join(), 6 * MIB)


def test_small_requests_with_no_safe_point_between():
    def replace():
        node = cycle_with(bytes(7 * MIB))
        gc.collect()
        del node
        return len(("word " * 30_000).split())
    equal(csp.spawn(replace, memory_limit=8 * MIB).join(), 30_000)


def test_what_garbage_shares_with_the_living_makes_no_room():
    def replace():
        payload = bytes(5 * MIB)
        cycle_with(payload)
        with raises(MemoryError):
            bytes(6 * MIB)
        return len(payload)
    equal(csp.spawn(replace, memory_limit=8 * MIB).join(), 5 * MIB)


def test_a_disabled_collector_stays_disabled():
    def churn():
        gc.disable()
        for _ in range(20):
            cycle_with(bytes(MIB))
    with raises(MemoryError):
        csp.spawn(churn, memory_limit=8 * MIB).join()


def test_large_buffers_with_no_limit():
    def churn():
        for _ in range(400):
            cycle_with(bytes(MIB))
        return csp.stats()["peak_memory_bytes"]
    assert csp.spawn(churn).join() < 80 * MIB


def tie_knot(length, payload, **options):
    channels = [csp.Channel(2, **options) for _ in range(length)]
    for index, channel in enumerate(channels):
        channel.send(payload)
        csp.select((channel, [channels[index - 1]]))
    return channels[0]


def test_channels_that_hold_each_other():
    def churn(length, ordered):
        for _ in range(100):
            tie_knot(length, bytearray(100_000), ordered=ordered)
        gc.collect()
        return csp.stats()["memory_bytes"]
    for length in 1, 2, 5:
        for ordered in True, False:
            assert csp.spawn(churn, length, ordered, memory_limit=4 * MIB).join() < MIB // 2


def test_a_knot_that_can_be_reached_stays_whole():
    outer = csp.Channel(1)
    outer.send(tie_knot(3, "payload"))
    for _ in range(200):
        tie_knot(2, None)
    gc.collect()
    first = channel = outer.recv()
    for _ in range(3):
        gc.collect()
        equal(channel.recv(0), "payload")
        [channel] = channel.recv(0)
    equal(channel, first)


def test_knots_are_walked_while_others_search():
    def walk():
        for _ in range(150):
            channel = tie_knot(3, 7)
            for _ in range(3):
                equal(channel.recv(0), 7)
                [channel] = channel.recv(0)
            tie_knot(3, None)
    for handle in [csp.spawn(walk) for _ in range(3)]:
        handle.join()


def test_replaced_thread_locals():
    def churn():
        for _ in range(20_000):
            local = threading.local()
            local.value = 1
        return csp.stats()["memory_bytes"]

    def idle():
        threading.local()
        return csp.stats()["memory_bytes"]
    assert csp.spawn(churn).join() < csp.spawn(idle).join() + MIB // 4


run_tests(globals())
