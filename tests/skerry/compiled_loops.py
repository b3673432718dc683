"""A loop that has been compiled still gives way, and answers to a cancel, a kill and the limits."""
import threading

import csp
from checks import equal, raises, run_tests

HOT = 20_000
PATIENCE = 60


class Flag:
    is_set = False


def step(count):
    return (count + 1) & 0xfffff


def spin(ready, flag):
    """Its steady loop has no call left in it, and reads the flag only once unless something has run meanwhile."""
    count = 0
    for rounds in HOT, HOT, None:
        if rounds is None:
            ready.send(None)
        while not flag.is_set and count != rounds:
            count = step(count)
        count = 0
    return "stopped"


def spinning(start, flag):
    ready = csp.Channel(1)
    handle = start(spin, ready, flag)
    ready.recv()
    return handle


def test_a_task_is_preempted_and_sees_what_others_did():
    flag = Flag()
    handle = spinning(csp.go, flag)
    flag.is_set = True
    equal(handle.join(PATIENCE), "stopped")


def test_a_thread_gives_up_the_gil():
    ready, flag = csp.Channel(1), Flag()
    thread = threading.Thread(target=spin, args=(ready, flag))
    thread.start()
    ready.recv()
    flag.is_set = True
    thread.join(PATIENCE)
    assert not thread.is_alive()


def test_a_cancel_and_a_kill():
    for start, stop in (csp.go, "cancel"), (csp.spawn, "cancel"), (csp.spawn, "kill"):
        handle = spinning(start, Flag())
        getattr(handle, stop)()
        with raises(csp.Stopped):
            handle.join(PATIENCE)


def test_a_time_limit():
    with raises(csp.Stopped, "time"):
        csp.spawn(spin, csp.Channel(1), Flag(), time_limit=0.1).join(PATIENCE)


def test_a_memory_limit():
    class Link:
        def __init__(self, rest):
            self.rest = rest, 0.5

    def grow():
        chain, length = None, 0
        try:
            while True:
                chain = Link(chain)
                length += 1
        except MemoryError:
            while chain is not None:
                chain = chain.rest[0]
                length -= 1
            return length
    equal(csp.spawn(grow, memory_limit=8 << 20).join(PATIENCE), 0)


def test_recursion_takes_no_c_stack():
    def descend():
        import sys
        sys.setrecursionlimit(200_000)

        def depth(n):
            return 0 if n == 0 else 1 + depth(n - 1)
        return csp.go(depth, 100_000).join()
    equal(csp.spawn(descend).join(PATIENCE), 100_000)


run_tests(globals())
