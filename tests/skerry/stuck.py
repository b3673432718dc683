"""csp.stuck(), and the words for each kind of wait."""
import asyncio
import os
import queue
import random
import re
import socket
import sys
import threading
import time
import weakref

import csp
from checks import effort, equal, run_tests
from waiting import until_blocked

GLOBAL = csp.Channel()


def settle():
    """Until every other task, in any interpreter, waits."""
    while csp.dump().count(" is running") > 1:
        csp.go(int).join()


def stuck():
    """Each wait is seen twice, since a task that has been woken shows as waiting until it has run."""
    settle()
    csp.go(int).join()
    settle()
    return sorted(task.name for task in csp.stuck())


def eventually(names):
    while (found := stuck()) != names:
        assert set(found) <= set(names), found


def stop(*handles):
    for handle in handles:
        handle.cancel()
    for handle in handles:
        csp.select(handle)
    equal(csp.stuck(), [])


def receive(channel, *held):
    channel.recv()


def alone():
    csp.Channel(name="own").recv()


def test_what_is_said_of_a_stuck_task():
    equal(csp.stuck(), [])
    handle = csp.go(alone)
    settle()
    (task,) = csp.stuck()
    equal((task.name, task.interpreter, task.waits), ("alone", 0, "to receive from channel 'own'"))
    equal(task.where, f'  File "{__file__}", line {alone.__code__.co_firstlineno + 1}, in alone\n')
    equal([line.endswith("channel 'own' (stuck)") for line in csp.dump().splitlines()[2:]], [False, True])
    equal(csp.spawn(csp.stuck).join(), [task])
    stop(handle)


def test_an_answer_that_came_too_late():
    def ask():
        answers = csp.Channel()
        handle = csp.go(answers.send, 42, name="late")
        equal(stuck(), [])
        return handle

    handle = ask()
    equal(stuck(), ["late"])
    assert re.fullmatch(r"to send on channel #\d+ \(made at .*stuck.py, line \d+\)", csp.stuck()[0].waits)
    stop(handle)


class Box:
    def __init__(self, item):
        self.item = item


def paused(item):
    yield


def in_a_traceback(item):
    try:
        raise KeyError
    except KeyError as error:
        return error


def in_a_message(item):
    inner, outer = csp.Channel(1, ordered=False), csp.Channel(1)
    inner.send([item])
    outer.send(inner)
    return outer


def in_a_cycle(item):
    box = Box(item)
    box.itself = box
    return box


def test_any_way_to_the_channel_keeps_its_waiter_alive():
    for hide in (Box, paused, in_a_traceback, in_a_message, in_a_cycle, lambda item: lambda: item,
                 lambda item: ((item,),), lambda item: {item: 1}, lambda item: {item}, lambda item: item.close):
        channel = csp.Channel()
        handle, way = csp.go(receive, channel), hide(channel)
        del channel
        equal(stuck(), [])
        del way
        equal(stuck(), ["receive"])
        stop(handle)


def test_ways_that_own_nothing():
    def show_frame(frames):
        frames.append(sys._getframe())
        del frames
        receive(csp.Channel())

    channel = csp.Channel()
    handle, ways = csp.go(receive, channel), [weakref.ref(channel)]
    del channel
    other = csp.go(show_frame, ways)
    equal(stuck(), [])
    ways.clear()
    equal(stuck(), ["receive", "show_frame"])
    stop(handle, other)


def test_what_will_or_may_wake_is_not_named():
    def after_a_timer(channel):
        csp.after(3600).recv()

    left, right = socket.socketpair()
    with left, right, csp.Pool(1) as pool:
        pool.submit(int).result()
        channel = csp.Channel()
        handles = [csp.go(receive, GLOBAL), csp.go(csp.Channel().recv, 3600), csp.go(time.sleep, 3600),
                   csp.go(left.recv, 1), csp.go(after_a_timer, channel), csp.go(receive, channel),
                   csp.go(threading.Event().wait, 3600), csp.go(csp.select, csp.Channel(), GLOBAL)]
        handles.append(csp.go(handles[-1].join))
        del channel
        equal(stuck(), [])
        stop(*handles)


def test_a_timer_fires_once():
    def twice():
        timer = csp.after(0.001)
        timer.recv()
        timer.recv()

    handle = csp.go(twice)
    eventually(["twice"])
    stop(handle)


def test_tasks_that_wait_for_each_other():
    def in_group():
        with csp.Group() as group:
            group.go(alone, name="member")

    def start():
        first, second = csp.Channel(), csp.Channel()
        return [csp.go(receive, first, second, name="a"), csp.go(csp.select, second, (csp.Channel(), first), name="b")]

    handles = [*start(), csp.go(in_group)]
    handles.append(csp.go(handles[0].join, name="joiner"))
    equal(stuck(), ["a", "b", "in_group", "joiner", "member"])
    stop(*reversed(handles))


def test_generators_and_compiled_loops():
    def numbers(channel):
        for number in channel:
            yield number

    def consume(channel):
        total = 0
        for number in numbers(channel):
            total += number

    channel = csp.Channel(None)
    for number in range(20000):
        channel.send(number)
    handle = csp.go(consume, channel)
    while len(channel) > 0:
        csp.go(int).join()
    equal(stuck(), [])
    del channel
    equal(stuck(), ["consume"])
    stop(handle)


def test_locks_and_queues():
    def take(first, second, both_hold):
        with first:
            both_hold.wait()
            second.acquire()

    def start(kind):
        locks, both_hold = (kind(), kind()), threading.Barrier(2)
        return locks, [csp.go(take, *order, both_hold) for order in (locks, locks[::-1])]

    locks, handles = start(threading.Lock)
    equal(stuck(), [])  # anyone may release these
    del locks
    equal(stuck(), ["take", "take"])
    stop(*handles)
    locks, handles = start(threading.RLock)
    equal(stuck(), ["take", "take"])
    stop(*handles)
    handles = [csp.go(queue.Queue().get), csp.go(queue.SimpleQueue().get), csp.go(threading.Event().wait)]
    settle()
    equal([task.waits for task in csp.stuck()],
          ["for a lock, in Queue.get", "for an item of a SimpleQueue", "for a lock, in Event.wait"])
    stop(*handles)


def test_threads():
    def start_thread(done):
        threading.Thread(target=receive, args=(csp.Channel(),), name="worker", daemon=True).start()
        done.recv()

    done = csp.Channel()
    handle = csp.spawn(start_thread, done)
    eventually(["worker"])
    done.send(None)
    handle.join()


def test_across_interpreters():
    def start():
        first, second = csp.Channel(), csp.Channel()
        return second, [csp.spawn(receive, first, second, name="a"), csp.spawn(list, second, name="b"),
                        csp.go(receive, csp.Channel(), first, name="c")]

    second, handles = start()
    eventually(["a", "c"])
    del second
    eventually(["a", "b", "c"])
    equal(len({task.interpreter for task in csp.stuck()}), 3)
    stop(*handles)


def test_a_global_is_only_as_alive_as_its_interpreter():
    def wait_on_global():
        os.mailbox = csp.Channel()
        os.mailbox.recv()

    handle = csp.spawn(wait_on_global, time_limit=3600)
    joiner = csp.go(handle.join)  # whom the time limit will wake
    eventually(["wait_on_global"])
    stop(joiner, handle)


def test_a_coroutine_may_yet_send():
    async def main():
        inner, outer = csp.Channel(), csp.Channel()
        handles = [csp.go(receive, inner)]
        sending = asyncio.create_task(outer.send_async(inner))
        del inner
        await asyncio.sleep(0)
        equal(stuck(), [])
        outer.recv().send(None)
        await sending
        handles[0].join()

    asyncio.run(main())


def test_a_busy_program_has_no_stuck_task():
    """The only way to each waiter keeps moving between interpreters, in messages within messages."""
    def juggle(seed, inbox, outbox):
        chance = random.Random(seed)
        with outbox:
            for parcel in inbox:
                reply = parcel.recv()
                if chance.random() < 0.2:
                    reply.send(None)
                    continue
                parcel = csp.Channel(1)
                parcel.send(reply)
                del reply
                outbox.send(parcel)

    def answer(inbox):
        for parcel in inbox:
            parcel.recv().send(None)
            del parcel

    def ask(outbox, rounds):
        with outbox:
            for _ in range(rounds):
                reply, parcel = csp.Channel(), csp.Channel(1)
                parcel.send(reply)
                outbox.send(parcel)
                del parcel
                reply.recv()

    links = [csp.Channel(size) for size in (0, 1, 0)]
    handles = [csp.spawn(ask, links[0], effort(1000)), csp.spawn(juggle, 1, *links[:2]),
               csp.spawn(juggle, 2, *links[1:]), csp.spawn(answer, links[2])]
    del links
    while not handles[-1].done():
        equal(csp.stuck(), [])
    for handle in handles:
        handle.join()


def test_a_task_that_is_woken_during_the_search():
    """By the end of a search its channel is its own alone, as a stuck task's would be. The ballast makes that long."""
    def ask(requests):
        reply = csp.Channel()
        with requests:
            for _ in range(effort(30)):
                requests.send(reply)
                reply.recv()
                time.sleep(0.005)

    def answer(requests):
        for reply in requests:
            time.sleep(0.002)
            reply.send(None)
            del reply

    def ballast(end):
        receive(end, [[] for _ in range(20000)])

    requests, end = csp.Channel(), csp.Channel()
    handles = [csp.spawn(ask, requests), csp.spawn(answer, requests), csp.spawn(ballast, end)]
    while not handles[0].done():
        equal(csp.stuck(), [])
    end.send(None)
    for handle in handles:
        handle.join()


def test_in_a_simulation():
    def leak():
        csp.go(alone), csp.spawn(alone)
        time.sleep(1)
        equal([task.waits for task in csp.stuck()], ["to receive from channel 'own'"] * 2)

    csp.explore(leak, runs=20)


def test_where_locks_were_made_counts_against_the_memory_limit():
    def hoard():
        locks = [eval(compile("threading.Lock()", f"{number:0100000}", "eval"), {"threading": threading})
                 for number in range(10)]
        return csp.stats()["memory_bytes"] if locks else 0

    assert csp.spawn(hoard, memory_limit=64 << 20).join() > 1_000_000


def test_each_wait_names_its_target():
    lock, line = threading.Lock(), sys._getframe().f_lineno
    left, right = socket.socketpair()
    with lock, left, right:
        waits = {"for a timer": lambda: time.sleep(3600),
                 f"to read from descriptor {left.fileno()}": lambda: left.recv(1),
                 f"to write to descriptor {left.fileno()}": lambda: left.sendall(bytes(1 << 24)),
                 "for a lock, in Queue.get": lambda: queue.Queue().get(),
                 "for lock #": lock.acquire,
                 "in a select on channel 'a', task 'alone'": lambda: csp.select(csp.Channel(name="a"), None, other)}
        other = csp.go(alone)
        handles = [csp.go(wait) for wait in waits.values()]
        for words in waits:
            until_blocked(f"waits {words}")
        assert f"(made at {__file__}, line {line})" in csp.dump()
        stop(*handles, other)


run_tests(globals())
