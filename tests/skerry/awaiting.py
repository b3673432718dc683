"""The asyncio forms of channels, handles and select."""
import asyncio
import collections
import gc
import os
import random
import threading

import csp
from checks import effort, equal, raises, run_tests

KINDS = [{"capacity": 0}, {"capacity": 1}, {"capacity": 3}, {"capacity": 2, "ordered": False}]


def in_a_loop(test):
    return lambda: asyncio.run(test())


async def waiting(coroutine):
    """Gives a task that has run until it waits. The first round may go to its giving way."""
    task = asyncio.ensure_future(coroutine)
    for _ in range(3):
        await asyncio.sleep(0)
    assert not task.done()
    return task


async def outcome_of(task):
    await asyncio.wait([task])
    return "cancelled" if task.cancelled() else task.result()


def send_all(channel, values):
    with channel:
        for value in values:
            channel.send(value)


@in_a_loop
async def test_between_coroutines_and_with_interpreters():
    async def produce(channel):
        with channel:
            for n in range(200):
                await channel.send_async([n])

    expected = [[n] for n in range(200)]
    for kind in KINDS:
        channel = csp.Channel(**kind)
        producer = asyncio.create_task(produce(channel))
        equal([value async for value in channel], expected)
        await producer
        channel = csp.Channel(**kind)
        csp.spawn(send_all, channel, expected)
        equal([value async for value in channel], expected)
        channel = csp.Channel(**kind)
        equal(await asyncio.gather(produce(channel), csp.spawn(list, channel)), [None, expected])


@in_a_loop
async def test_errors_are_those_of_the_blocking_forms():
    channel = csp.Channel(name="c")
    for timeout in 0, 0.001:
        with raises(TimeoutError, "receive from channel 'c'"):
            await channel.recv_async(timeout)
        with raises(TimeoutError, "send on channel 'c'"):
            await channel.send_async(1, timeout)
        with raises(TimeoutError, "select"):
            await csp.select_async(channel, (channel, 1), None, timeout=timeout)
    with raises(ValueError):
        channel.recv_async(-1)
    with raises(csp.NotShareableError):
        channel.send_async(threading.Lock())
    with raises(TypeError, "a case must be"):
        csp.select_async(3)
    for kind in KINDS:
        empty, full = csp.Channel(**kind), csp.Channel(**kind)
        for n in range(full.capacity):
            full.send(n)
        tasks = [await waiting(each) for each in (empty.recv_async(), empty.recv_async(), full.send_async(1))]
        empty.close()
        full.close()
        for task in tasks:
            with raises(csp.ChannelClosed):
                await task


@in_a_loop
async def test_a_value_is_copied_at_the_call():
    channel, value = csp.Channel(1), [1]
    sending = channel.send_async(value)
    value.clear()
    await sending
    equal(channel.recv(), [1])


@in_a_loop
async def test_handles():
    equal([await csp.spawn(pow, 2, 3), await csp.go(pow, 2, 4)], [8, 16])
    with raises(ValueError):
        await csp.spawn(int, "x")
    gate = csp.Channel()
    handle = csp.spawn(gate.recv)
    with raises(TimeoutError):
        await asyncio.wait_for(handle, 0.001)
    await gate.send_async("went on")
    equal([await csp.select_async(gate, handle), await handle, await handle], [(1, handle), "went on", "went on"])
    handle = csp.spawn(gate.recv)
    handle.kill()
    with raises(csp.Stopped):
        await handle


@in_a_loop
async def test_select():
    left, right = csp.Channel(1), csp.Channel(1)
    left.send("left")
    equal(await csp.select_async(None, left, (right, 1), priority=True), (1, "left"))
    equal(await csp.select_async(left, (right, 2)), (1, None))
    task = await waiting(csp.select_async(left, (right, 3)))
    left.close()
    equal((await task, right.recv(), len(right)), ((0, csp.CLOSED), 2, 0))
    equal(await csp.select_async(right, csp.after(0.001)), (1, None))


@in_a_loop
async def test_waiters_are_served_in_order_with_no_thread_or_descriptor():
    channel = csp.Channel(None)
    await waiting(csp.Channel().recv_async())
    before = set(os.listdir("/proc/self/task")), set(os.listdir("/proc/self/fd"))
    tasks = [await waiting(channel.recv_async()) for _ in range(300)]
    assert set(os.listdir("/proc/self/task")) <= before[0] and set(os.listdir("/proc/self/fd")) <= before[1]
    for n in range(300):
        channel.send(n)
    results = await asyncio.gather(*tasks)
    equal(results, list(range(300)))


@in_a_loop
async def test_a_cancelled_receiver_leaves_the_message_to_the_next():
    for kind in KINDS:
        channel = csp.Channel(**kind)
        first, second = await waiting(channel.recv_async()), await waiting(channel.recv_async())
        sender = csp.go(channel.send, "kept")
        csp.go(int).join()
        first.cancel()
        equal([await outcome_of(first), await second, await sender], ["cancelled", "kept", None])


@in_a_loop
async def test_a_cancelled_send_is_withdrawn_at_once():
    for kind in KINDS:
        channel = csp.Channel(**kind)
        for n in range(channel.capacity):
            channel.send(n)
        task = await waiting(channel.send_async("withdrawn"))
        task.cancel()
        equal([channel.recv() for _ in range(channel.capacity)], list(range(channel.capacity)))
        with raises(TimeoutError):
            channel.recv(0)
        equal((await outcome_of(task), len(channel)), ("cancelled", 0))


@in_a_loop
async def test_a_cancel_that_comes_after_the_send_lands_at_the_next_await():
    async def send_twice():
        await channel.send_async(1)
        log.append("sent")
        try:
            await spare.send_async(2)
        except asyncio.CancelledError as cancel:
            log.append((*cancel.args, asyncio.current_task().cancelling()))
            raise

    channel, spare, log = csp.Channel(), csp.Channel(1), []
    task = await waiting(send_twice())
    equal(channel.recv(0), 1)
    task.cancel("why")
    equal((await outcome_of(task), log, len(spare)), ("cancelled", ["sent", ("why", 1)], 0))


@in_a_loop
async def test_a_timeout_that_comes_after_the_send_is_dropped():
    async def send():
        async with limit:
            await channel.send_async(1)
        await asyncio.sleep(0.001)
        return "went on"

    channel, limit = csp.Channel(), asyncio.timeout(None)
    task = await waiting(send())
    asyncio.get_running_loop().call_soon(channel.recv, 0)
    limit.reschedule(0)
    equal(await outcome_of(task), "went on")


@in_a_loop
async def test_a_channel_that_is_always_ready_lets_the_loop_run():
    async def churn():
        while True:
            await channel.send_async(1)
            await channel.recv_async()

    channel = csp.Channel(1)
    with raises(TimeoutError):
        await asyncio.wait_for(churn(), 0.001)


def test_a_closed_loop_leaves_nothing_behind():
    channel = csp.Channel()
    descriptors = len(os.listdir("/proc/self/fd"))
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    loop.run_until_complete(waiting(channel.send_async(1)))
    loop.close()
    del loop
    gc.collect()
    with raises(TimeoutError):
        channel.recv(0)
    assert len(os.listdir("/proc/self/fd")) <= descriptors


async def disturbed(chance, operation):
    """Runs `operation(timeout)` with one of the ways to give up. Raises TimeoutError if it has not happened."""
    way, delay = chance.randrange(5), chance.choice([0, 1e-5, 1e-3])
    if way == 0:
        return await operation(delay)
    if way == 1:
        return await asyncio.wait_for(operation(None), delay)
    if way == 2:
        async with asyncio.timeout(delay):
            return await operation(None)
    task = asyncio.create_task(operation(None))
    for _ in range(chance.randrange(4)):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    if task.cancelled():
        raise TimeoutError
    return task.result()


async def send_racing(seed, channels, values):
    chance = random.Random(seed)
    for value in values:
        operations = [lambda timeout: chance.choice(channels).send_async(value, timeout),
                      lambda timeout: csp.select_async(*((each, value) for each in channels), timeout=timeout)]
        while True:
            try:
                await disturbed(chance, chance.choice(operations))
                break
            except TimeoutError:
                pass


async def receive_racing(seed, channels):
    chance, received, channels = random.Random(seed), [], list(channels)
    while channels:
        try:
            index, value = await disturbed(chance, lambda timeout: csp.select_async(*channels, timeout=timeout))
        except TimeoutError:
            continue
        if value is csp.CLOSED:
            del channels[index]
        else:
            received.append(value)
    return received


async def receive_patiently(channel):
    """It never looks again unasked, so an alert that was lost would leave it waiting for ever."""
    return [value async for value in channel]


def test_nothing_is_lost_or_doubled_in_races():
    async def race(seed, kinds, count):
        channels = [csp.Channel(**kind) for kind in kinds]
        values = [[(sender, n) for n in range(count)] for sender in range(4)]
        receivers = [receive_racing(seed, channels), *map(receive_patiently, channels),
                     csp.spawn(lambda: asyncio.run(receive_racing(seed + 1, channels)))]
        if seed % 20 == 0:
            receivers.append(csp.spawn(list, channels[0]))
        receiving = asyncio.gather(*receivers)
        await asyncio.gather(send_racing(seed + 2, channels, values[0]), send_racing(seed + 3, channels, values[1]),
                             csp.spawn(lambda: asyncio.run(send_racing(seed + 4, channels, values[2]))),
                             csp.spawn(lambda: [channels[1].send(value) for value in values[3]]))
        for channel in channels:
            channel.close()
        received = collections.Counter(value for each in await receiving for value in each)
        equal(received, collections.Counter(sum(values, [])))

    for seed, kinds in enumerate([KINDS[:2], KINDS[:1] * 2, KINDS[2:], KINDS[::-3]]):
        asyncio.run(race(10 * seed, kinds, effort(150)))


run_tests(globals())
