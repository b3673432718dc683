"""A cancel swallows no notification, permit or item, and is not swallowed itself."""
import csp
import itertools
import queue
import sys
import threading
from concurrent import futures

from checks import equal, raises, run_tests

PATIENCE = 60
sys.setswitchinterval(PATIENCE)  # so that tasks change places only where they wait


def let_tasks_run():
    """Returns once the other tasks of this thread all wait."""
    while csp.dump().count(" is running") > 1:
        csp.go(int).join()


def blocked(function, *arguments):
    handle = csp.go(function, *arguments)
    csp.go(int).join()
    let_tasks_run()
    assert not handle.done()
    return handle


def was_cancelled(handle):
    try:
        handle.join(PATIENCE)
    except csp.Stopped:
        return True
    return False


def check_one_is_served(take, give):
    """`give` lets one `take` return. The first of two waiters is cancelled, just before that or just after."""
    for is_cancel_first in True, False:
        first, second = blocked(take), blocked(take)
        if is_cancel_first:
            first.cancel()
        give()
        if not is_cancel_first:
            first.cancel()
        if not was_cancelled(first):
            let_tasks_run()
            assert not second.done()
            give()
        second.join(PATIENCE)


def test_queues():
    for kind in queue.Queue, queue.LifoQueue, queue.PriorityQueue, queue.SimpleQueue:
        items = kind()
        check_one_is_served(items.get, lambda: items.put(1))
        check_one_is_served(lambda: items.get(timeout=PATIENCE), lambda: items.put(1))
        equal(items.qsize(), 0)
    full = queue.Queue(1)
    full.put(0)
    check_one_is_served(lambda: full.put(1), full.get)
    equal(full.qsize(), 1)


def test_channels():
    for ordered in True, False:
        channel = csp.Channel(1, ordered=ordered)
        check_one_is_served(channel.recv, lambda: channel.send(1))
        channel.send(0)
        check_one_is_served(lambda: channel.send(1), channel.recv)
        equal(len(channel), 1)


def test_locks_and_semaphores():
    for permit in threading.Lock(), threading.Semaphore(), threading.BoundedSemaphore():
        permit.acquire()
        check_one_is_served(permit.acquire, permit.release)
        assert not permit.acquire(False)


def test_a_reentrant_lock():
    lock = threading.RLock()
    with lock:
        first, second = blocked(lock.acquire), blocked(lock.acquire)
        first.cancel()
    assert was_cancelled(first)
    assert second.join(PATIENCE)


def test_conditions():
    def take_in_a_loop():
        with lock:
            while not items:
                condition.wait()
            items.pop()

    def take_by_predicate():
        with condition:
            condition.wait_for(lambda: items)
            items.pop()

    def give():
        with condition:
            items.append(1)
            condition.notify()

    for lock, take in itertools.product([threading.Lock(), threading.RLock()], [take_in_a_loop, take_by_predicate]):
        condition, items = threading.Condition(lock), []
        check_one_is_served(take, give)
        equal((items, len(condition._waiters)), ([], 0))


def test_a_cancel_between_the_wait_and_the_taking():
    def take(is_first):
        with condition:
            condition.wait()
            if is_first:
                first.cancel()
                let_tasks_run()

    condition = threading.Condition()
    first, second = blocked(take, True), blocked(take, False)
    with condition:
        condition.notify()
    assert was_cancelled(first)
    second.join(PATIENCE)


def test_an_event_that_was_cleared_wakes_no_latecomer():
    event = threading.Event()
    first = blocked(event.wait)
    first.cancel()
    event.set()
    event.clear()
    assert not event.wait(0.05)
    assert was_cancelled(first)


def test_a_cancelled_party_has_not_arrived_at_a_barrier():
    barrier = threading.Barrier(2)
    first = blocked(barrier.wait)
    first.cancel()
    assert was_cancelled(first)
    equal((barrier.n_waiting, barrier.broken), (0, False))
    second = blocked(barrier.wait)
    equal({barrier.wait(PATIENCE), second.join(PATIENCE)}, {0, 1})


def test_a_priority_queue_compares_to_the_end():
    class Item:
        def __lt__(self, other):
            if taker is not None:
                taker.cancel()
            return (lambda: False)()

    items, taker = queue.PriorityQueue(), None
    for _ in range(4):
        items.put(Item())
    taker = csp.go(items.get)
    equal((type(taker.join()), items.qsize()), (Item, 3))


def test_futures():
    future = futures.Future()
    waits = [future.result, lambda: futures.wait([future]), lambda: list(futures.as_completed([future]))]
    for wait in waits:
        waiter = blocked(wait)
        waiter.cancel()
        assert was_cancelled(waiter)
        equal(future._waiters, [])
    waiters, called = [blocked(wait) for wait in waits], []
    future.add_done_callback(lambda _: setter.cancel())
    future.add_done_callback(lambda _: called.append("second"))
    setter = csp.go(future.set_result, 7)
    equal([waiter.join(PATIENCE) for waiter in waiters], [7, futures.wait([future]), [future]])
    equal(called, ["second"])


def test_a_cancelled_join_leaves_the_thread_alive():
    finish = threading.Event()
    thread = threading.Thread(target=finish.wait, daemon=True)
    thread.start()
    first, second = blocked(thread.join), blocked(thread.join)
    first.cancel()
    assert was_cancelled(first)
    assert thread.is_alive() and not second.done()
    finish.set()
    second.join(PATIENCE)
    assert not thread.is_alive()


def test_a_task_that_is_cancelled_before_its_start_does_not_run():
    items = queue.Queue()
    log = []
    for function in log.append, items.put, lambda item: log.append(item):
        handle = csp.go(function, 1)
        handle.cancel()
        assert was_cancelled(handle)
    equal((log, items.qsize()), ([], 0))


def fail_in_a_group():
    with raises(ExceptionGroup):
        with csp.Group() as group:
            csp.select(group.go(int, "seven"))


def test_a_cancel_from_before_a_group_outlasts_its_failure():
    def work():
        try:
            pass
        finally:
            handle.cancel()
            fail_in_a_group()
        csp.Channel().recv(PATIENCE)

    handle = csp.go(work)
    assert was_cancelled(handle)


def test_a_cancel_outlasts_the_failure_of_a_body_that_waits_for_members():
    def linger():
        try:
            csp.Channel().recv()
        finally:
            handle.cancel()
            let_tasks_run()

    def work():
        with raises(ExceptionGroup):
            with csp.Group() as group:
                group.go(linger)
                let_tasks_run()
                raise KeyError
        csp.Channel().recv(PATIENCE)

    handle = csp.go(work)
    assert was_cancelled(handle)


def test_a_cancel_that_lands_with_a_group_s_own_is_raised_again():
    def fail():
        handle.cancel()
        raise KeyError

    def work():
        with raises(ExceptionGroup):
            with csp.Group() as group:
                group.go(fail)
                csp.Channel().recv()
        csp.Channel().recv(PATIENCE)

    handle = csp.go(work)
    assert was_cancelled(handle)


def test_groups_that_fail_together_leave_no_cancel_behind():
    def work():
        with raises(ExceptionGroup):
            with csp.Group() as outer, csp.Group() as inner:
                outer.go(int, "seven")
                inner.go(int, "eight")
                csp.Channel().recv()
        return csp.go(int).join()

    equal(csp.go(work).join(), 0)


run_tests(globals())
