"""A cluster's channels on one healthy server: the same behaviour as a local channel's, and leases."""
import asyncio
import collections
import dataclasses
import datetime
import decimal
import enum
import itertools
import pickle
import sys
import threading
import uuid
import zoneinfo

import csp
from brokers import Broker, PlainClient, run_tests_beside_slow_ones, until
from checks import effort, equal, raises

names = (f"channel{number}" for number in itertools.count())


def fresh(*settings):
    return cluster.channel(next(names), *settings)


def until_pulling(channel, count=1):
    until(lambda: plain.ask(f"CONSUMER.INFO.SKERRY_CHANNEL_{channel.name}.receivers")["num_waiting"] >= count, "a pull")


def test_sending_and_closing():
    jobs = fresh(3)
    equal((jobs.capacity, jobs.closed, len(jobs), bool(jobs)), (3, False, 0, True))
    with jobs:
        for number in range(3):
            jobs.send(number)
        for timeout in 0, 0.02:
            with raises(TimeoutError, "to send on channel") as caught:
                jobs.send(3, timeout=timeout)
            assert "unknown" not in str(caught.error)
        equal(len(jobs), 3)
        equal(jobs.recv(timeout=0), 0)
        jobs.send(3, timeout=0)
    jobs.close()
    with csp.connect(broker.url) as other:
        same = other.channel(jobs.name, 3)
        assert same.closed and same == jobs and hash(same) == hash(jobs)
        with raises(csp.ChannelClosed, "it is closed"):
            same.send(4)
        equal(list(same), [1, 2, 3])
    with raises(csp.ChannelClosed):
        jobs.recv()
    with raises(ConnectionError, "closed"):
        same.recv()


def test_settings_and_names():
    jobs = fresh(5)
    with raises(ValueError, "capacity=5"):
        cluster.channel(jobs.name, 6)
    with raises(ValueError, "replicas=1"):
        cluster.channel(jobs.name, 5, replicas=3)
    with raises(ValueError, "3 replicas"):
        cluster.channel("replicated", replicas=3)
    for name, capacity in ("a", 0), ("a", -1), ("", 1), ("x" * 1000, 1):
        with raises(ValueError):
            cluster.channel(name, capacity)
    with raises(TypeError):
        cluster.channel(b"name")
    with raises(ValueError):
        jobs.recv(timeout=-1)
    equal(fresh(None).capacity, None)
    odd = ["a.b", "a~2Eb", "a b\r\nPUB x 0", "*", ">", "../é", "A.b", "a.b.failed"]
    for name in odd:
        cluster.channel(name).send(name)
    equal([cluster.channel(name).recv() for name in odd], odd)


def test_deleting():
    jobs = fresh()
    jobs.send(1)
    cluster.delete(jobs.name)
    cluster.delete(jobs.name)
    for operation in jobs.recv, lambda: jobs.send(2):
        with raises(csp.ChannelClosed, "deleted"):
            operation()
    again = cluster.channel(jobs.name, 7)
    again.send(3)
    equal((len(again), again.recv()), (1, 3))


def test_waiters_are_woken():
    full, empty = fresh(1), fresh()
    full.send(1)
    sender = csp.go(full.send, 2)
    equal([full.recv(), full.recv(), sender.join()], [1, 2, None])
    full.send(3)
    waiters = [csp.go(full.send, 4), csp.go(empty.recv)]
    until_pulling(empty)
    full.close()
    empty.close()
    for waiter in waiters:
        with raises(csp.ChannelClosed):
            waiter.join()


def test_each_message_goes_to_one_receiver():
    jobs, count = fresh(8), effort(200)
    kept = []
    thread = threading.Thread(target=kept.extend, args=[jobs])
    thread.start()
    receivers = [csp.go(list, jobs), csp.go(list, jobs), csp.spawn(list, jobs)]
    with jobs:
        for number in range(count):
            jobs.send(number)
    thread.join()
    parts = [kept, *(each.join() for each in receivers)]
    equal(sorted(sum(parts, [])), list(range(count)))
    assert all(part == sorted(part) for part in parts)


def test_timeouts_and_cancels_take_nothing():
    jobs = fresh()
    for timeout in 0, 0.001, 0.03:
        with raises(TimeoutError, "to receive from channel"):
            jobs.recv(timeout=timeout)
    for wait in jobs.recv, jobs.lease, lambda: csp.select(jobs):
        waiter = csp.go(wait)
        until_pulling(jobs)
        waiter.cancel()
        with raises(csp.Stopped):
            waiter.join()
        jobs.send("next")
        equal(jobs.recv(timeout=0), "next")


def test_cancels_that_race_with_messages():
    jobs, received, count = fresh(), [], effort(100)
    for number in range(count):
        receiver = csp.go(received.extend, jobs)
        jobs.send(number)
        receiver.cancel()
        csp.select(receiver)
    jobs.close()
    equal(received + list(jobs), list(range(count)))


def test_select():
    first, second, local = fresh(), fresh(), csp.Channel(1)
    with raises(TimeoutError, "in a select"):
        csp.select(first, None, local, timeout=0.01)
    first.send("remote")
    local.send("local")
    equal(csp.select(local, first, priority=True), (0, "local"))
    equal(csp.select(first, (local, "sent"), priority=True, timeout=0), (0, "remote"))
    equal(csp.select(first, (local, "sent")), (1, None))
    equal(local.recv(), "sent")
    waiter = csp.go(csp.select, first, local, second)
    until_pulling(second)
    second.send("late")
    equal(csp.select(first, waiter), (1, waiter))
    equal(waiter.join(), (2, "late"))
    first.close()
    equal(csp.select(second, first), (1, csp.CLOSED))
    for cases in [(second, 1)], [first, (second, 1)]:
        with raises(TypeError, "cannot send"):
            csp.select(*cases)
    with raises(TypeError, "not int"):
        csp.select(first, 1)


def test_selects_that_race_keep_the_order():
    channels, count = [fresh(), fresh(), csp.Channel()], effort(100)

    def produce():
        for number in range(count):
            for channel in channels:
                channel.send(number)

    producer = csp.spawn(produce)
    received = [[], [], []]
    for _ in range(3 * count):
        index, value = csp.select(*channels)
        received[index].append(value)
    producer.join()
    equal(received, [list(range(count))] * 3)


def test_asyncio():
    jobs = fresh(2)

    async def produce():
        for number in range(5):
            await jobs.send_async([number])

    async def main():
        for _ in range(3):
            with raises(TimeoutError):
                await asyncio.wait_for(jobs.recv_async(), 0.005)
        with raises(TimeoutError):
            await csp.select_async(jobs, timeout=0)
        producer = asyncio.create_task(produce())
        equal(await jobs.recv_async(), [0])
        equal(await csp.select_async(csp.Channel(), jobs), (1, [1]))
        with raises(KeyError):
            async with jobs.lease():
                raise KeyError
        async with jobs.lease() as job:
            equal(job, [2])
        await producer
        jobs.close()
        equal([job async for job in jobs], [[3], [4]])

    asyncio.run(main())


def test_a_cancelled_coroutine_has_done_nothing():
    jobs = fresh()

    async def cancel_soon(operation, rounds):
        task = asyncio.create_task(operation)
        for _ in range(rounds):
            await asyncio.sleep(0)
        task.cancel()
        try:
            return [await task]
        except asyncio.CancelledError:
            return []

    async def main():
        sent = [number for number in range(1, 30) if await cancel_soon(jobs.send_async(number), number)]
        received = []
        for rounds in range(1, 300, 10):
            received += await cancel_soon(jobs.recv_async(), rounds)
        jobs.close()
        equal(received + list(jobs), sent)

    asyncio.run(main())


def test_crossing():
    jobs, carrier = fresh(), csp.Channel(1)
    csp.spawn(lambda channel: channel.send("from a child"), jobs).join()
    equal(csp.spawn(lambda: cluster.channel(jobs.name).recv()).join(), "from a child")
    carrier.send(csp.connect(broker.url).channel(jobs.name))  # only the message keeps this connection
    copy = carrier.recv()
    copy.send(1)
    assert copy == jobs and jobs.recv() == 1
    with raises(TypeError):
        pickle.dumps(jobs)


def test_a_simulation_is_refused():
    with raises(RuntimeError, "a cluster cannot be replayed"):
        csp.simulate(csp.connect, broker.url)
    with raises(RuntimeError, "cannot be replayed"):
        csp.simulate(len, fresh())


def test_leases():
    jobs = fresh()
    with raises(TimeoutError), jobs.lease(timeout=0):
        pass
    for message in "poison", "good":
        jobs.send(message)
    for _ in range(5):
        with raises(KeyError), jobs.lease() as job:
            equal((job, len(jobs)), ("poison", 2))
            raise KeyError
    equal(cluster.channel(jobs.name + ".failed").recv(timeout=0), "poison")
    jobs.close()
    with raises(KeyError), jobs.lease():
        waiter = csp.go(jobs.recv)  # it is closed, but this message may come back
        until_pulling(jobs)
        raise KeyError
    equal(waiter.join(), "good")
    with raises(csp.ChannelClosed), jobs.lease():
        pass


def test_a_lost_select_is_no_failure():
    from _skerry.cluster.steps import NEVER, run
    jobs = fresh()
    jobs.send("message")
    for _ in range(5):
        for _ in range(3):  # what a select does when the message arrives just after another case has won
            run(jobs._queue.spare(run(jobs._queue.fetch(NEVER))))
        with raises(KeyError), jobs.lease(timeout=0):
            raise KeyError
    equal((len(jobs), len(cluster.channel(jobs.name + ".failed"))), (0, 1))


def slow_test_a_lease_lasts_as_long_as_its_holder():
    kept, lost, holding = fresh(), fresh(), csp.Channel()

    def hold():
        with lost.lease():
            holding.send(None)
            holding.recv()

    kept.send("kept")
    lost.send("lost")
    with kept.lease():
        holder = csp.spawn(hold)
        holding.recv()
        holder.kill()
        equal(csp.select(kept, lost, priority=True), (1, "lost"))
        with raises(TimeoutError):
            kept.recv(timeout=0.1)
    equal(len(kept), 0)


class Colour(enum.Enum):
    RED = object()


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: int
    y: object = None


def test_values_keep_their_types():
    jobs = fresh()
    for kind in Colour, Access, Point:
        assert cluster.register(kind) is kind
    moment = datetime.datetime(2024, 10, 27, 2, 30, 0, 7)
    values = [
        None, True, 0, -1, 2**51, -2**63, 2**64 - 1, 2**64, -2**64, -2**64 - 1, 7**500, 1.5, -0.0, float("nan"), 1 - 2j,
        "", "é\U0001f600\0", "bad\udc80", b"", bytearray(b"ab"), [], (), (1, [2, (3,)]), {1, 2}, frozenset({(1, 2)}),
        {(1, (2,)): {}, frozenset({frozenset()}): set(), None: 1}, collections.Counter("aab"),
        collections.OrderedDict(b=1, a=2), collections.deque([1], 3), uuid.UUID(int=5), moment, moment.date(),
        moment.time(), moment.replace(tzinfo=datetime.timezone.utc), datetime.timedelta(-1, 2, 3),
        moment.replace(tzinfo=zoneinfo.ZoneInfo("Europe/Paris"), fold=1),
        *map(decimal.Decimal, ["1.10", "-0", "-Infinity", "sNaN7", "-1E+999999", "9" * 5000]),
        Colour.RED, Access.READ | Access.WRITE, Access(0), Point(1, [Point(2)]), {Point(1, (2, 3)): 4}]
    jobs.send(values)
    equal([(type(each), repr(each)) for each in jobs.recv()], [(type(each), repr(each)) for each in values])
    jobs.send(Point(5))
    equal(csp.spawn(lambda: jobs.recv().x).join(), 5)
    with csp.connect(broker.url) as other:
        jobs.send(Point(1))
        with raises(csp.ReceiveError, "cluster.register"):
            other.channel(jobs.name).recv()
    with raises(TypeError):
        cluster.register(dict)
    with raises(ValueError, "Point"):
        cluster.register(dataclasses.make_dataclass("Point", []))


def test_what_cannot_be_sent():
    jobs = fresh()
    for value in len, lambda: 1, Point, object(), sys, csp.Channel(), jobs, KeyError(), type("Text", (str,), {})():
        with raises(csp.NotShareableError, "another machine"):
            jobs.send([value])
    loop, wide, deep = [], [], []
    loop.append(loop)
    for _ in range(100):
        wide = [wide, wide]
    for _ in range(255):
        deep = [deep]
    for value, reason in (loop, "deep"), ([deep], "deep"), (wide, "large"), (bytes(1 << 20), "large"):
        with raises(ValueError, f"too {reason}"):
            jobs.send(value)
    equal(len(jobs), 0)
    for value in deep, bytes((1 << 20) - 600):
        jobs.send(value)
        equal(jobs.recv(), value)


def test_malformed_messages():
    jobs = fresh()
    colliding = b"".join(b"\xc2\x4c" + (n * (2**61 - 1)).to_bytes(12, "big") + b"\0" for n in range(60_000))
    bodies = [b"", b"\xff", b"\x1c", b"\x01\x02", b"\x82\x01", b"\x61\xff", b"\x81" * 10**6, b"\xd9\xd9\xf7" * 10**5,
              b"\x9b" + b"\xff" * 8, b"\x5b" + b"\xff" * 8, b"\x7f\x41a\xff", b"\xa1\xa0\x01", b"\xd8\x63\x01",
              b"\xd8\x1b\x82\x69bytearray\x1b" + (10**12).to_bytes(8, "big"), b"\xd8\x1b\x82\x69os.system\x64true",
              b"\xd8\x1b\x84\x68datetime\x6a2020-01-01\x00\x66this/x", b"\xbf" + colliding + b"\xff",
              b"\xc4\x82\x00\xc2\x5a\x00\x0f\x00\x00" + b"\xff" * 0xf0000, pickle.dumps(print)]
    messages = [(body, None) for body in bodies]
    messages += [(b"\x01", headers) for headers in ({}, {"Skerry-Version": "2"}, {"Status": "404"})]
    for body, headers in messages:
        plain.store(jobs.name, body, headers)
        jobs.send("next")
        with raises(csp.ReceiveError, "cannot read the message"):
            jobs.recv()
        equal(jobs.recv(), "next")
    plain.store(jobs.name, b"\xff")
    jobs.send("next")
    with raises(csp.ReceiveError), jobs.lease():
        pass
    with jobs.lease() as job:
        equal((job, len(cluster.channel(jobs.name + ".failed"))), ("next", 1))


with Broker() as broker, csp.connect(broker.url) as cluster, PlainClient(broker.port) as plain:
    run_tests_beside_slow_ones(globals())
