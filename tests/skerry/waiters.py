"""One event wakes one waiter, none starves, and giving up does not cost more in a long queue."""
import csp
import queue
import sys
import threading
import time

from checks import equal, run_tests
from waiting import until_blocked


def send_until_closed(channel, number):
    try:
        while True:
            channel.send(number)
    except csp.ChannelClosed:
        pass


def test_an_unordered_channel_serves_its_senders_in_turn():
    channel = csp.Channel(4, ordered=False, name="crowded")
    with csp.Group() as group, channel:
        for number in range(8):
            group.go(send_until_closed, channel, number)
        until_blocked("send on channel 'crowded'", 8)
        equal({channel.recv() for _ in range(100)}, set(range(8)))


def test_an_unordered_channel_leaves_no_thread_s_message_behind():
    channel = csp.Channel(None, ordered=False)
    channel.send("mine")
    channel.send("mine")
    csp.spawn(channel.send, "other").join()
    for _ in range(2000):
        channel.send("mine")
        if channel.recv() == "other":
            return
    raise AssertionError("the other's message was passed over each time")


def test_an_unordered_channel_holds_just_its_capacity_whoever_fills_it():
    def fill(channel, sender, most):
        for count in range(most):
            try:
                channel.send((sender, count), timeout=0)
            except TimeoutError:
                return count
        return most

    channel = csp.Channel(200, ordered=False, name="lanes")
    for most in 30, 70, 500:
        equal(sum(handle.join() for handle in [csp.spawn(fill, channel, sender, most) for sender in range(12)]), 200)
        waiter = csp.spawn(channel.send, ("last", 0))
        until_blocked("send on channel 'lanes'")
        counts = {}
        for _ in range(201):
            sender, count = channel.recv()
            equal(count, counts.get(sender, 0))
            counts[sender] = count + 1
        waiter.join()
        equal(len(channel), 0)


def test_an_unordered_channel_serves_its_receivers_in_turn():
    channel = csp.Channel(4, ordered=False, name="quiet")
    receivers = []
    for count in range(1, 9):
        receivers.append(csp.go(csp.select, channel))
        until_blocked("select on channel 'quiet'", count)
    for number in range(8):
        channel.send(number)
    equal([receiver.join() for receiver in receivers], [(0, number) for number in range(8)])


def check_all_get_a_turn(take, give):
    """Each task takes the one token straight back, before the waiter that it has woken can run."""
    def work(number):
        for _ in range(5000):
            take()
            served.add(number)
            time.sleep(0.001)
            give()
            if len(served) == count:
                return
        raise AssertionError(f"only {served} were served")

    served, count = set(), 4
    with csp.Group() as group:
        for number in range(count):
            group.go(work, number)


def test_nobody_starves_for_a_token():
    for permit in threading.Lock(), threading.RLock(), threading.Semaphore():
        check_all_get_a_turn(permit.acquire, permit.release)
    for tokens in queue.Queue(), queue.SimpleQueue():
        tokens.put(1)
        check_all_get_a_turn(tokens.get, lambda: tokens.put(1))
    for ordered in True, False:
        channel = csp.Channel(1, ordered=ordered)
        check_all_get_a_turn(lambda: channel.send(1), channel.recv)


def test_an_item_wakes_one_getter():
    class Counted(queue.Queue):
        looks = 0

        def _qsize(self):
            self.looks += 1
            return super()._qsize()

    items, count = Counted(), 50
    with csp.Group() as group:
        getters = [group.go(items.get) for _ in range(count)]
        while len(items.not_empty._waiters) < count:
            csp.go(int).join()
        for getter in getters:
            items.put(1)
            getter.join()
    equal(items.looks, 2 * count)


def test_waiters_that_give_up_are_swept_out_in_linear_time():
    def wait():
        with condition:
            condition.wait()

    def count_step(frame, event, argument):
        nonlocal steps
        steps += 1
        return count_step

    condition, count, steps = threading.Condition(), 400, 0
    threading.settrace(count_step)
    waiters = [csp.go(wait) for _ in range(count)]
    while len(condition._waiters) < count:
        csp.go(int).join()
    threading.settrace(None)
    while waiters:
        waiters[-1].cancel()
        csp.select(waiters.pop())
        assert len(condition._waiters) <= 2 * len(waiters)
    assert count < steps < 150 * count, steps


def test_a_group_that_is_being_left_forgets_its_finished_members():
    def serve():
        before = csp.stats()["memory_bytes"]
        for _ in range(3000):
            group.go(bytes, 1000).join()
        assert csp.stats()["memory_bytes"] < before + 500000

    with csp.Group() as group:
        group.go(serve)


sys.setswitchinterval(60)  # so that tasks change places only where they wait
run_tests(globals())
