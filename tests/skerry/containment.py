"""kill, time_limit and memory_limit."""
import os
import re
import socket
import threading

import csp
from checks import equal, raises, run_tests


def stubborn(ready):
    while True:
        try:
            ready.send(None)
            while True:
                pass
        except BaseException:
            ready.send("a handler ran")


def long_sum(ready):
    ready.send(None)
    sum(range(10**12))


def backtrack(ready):
    pattern = re.compile("(a*)*b")
    ready.send(None)
    pattern.match("a" * 100)


def crowd(ready):
    held = [open(__file__), socket.socket(), bytearray(50 << 20)]
    for _ in range(3):
        threading.Thread(target=threading.Event().wait).start()
        csp.go(csp.Channel().recv)
    ready.send(None)
    csp.Channel().recv()
    return held


def test_kill():
    descriptors = len(os.listdir("/proc/self/fd"))
    for victim in stubborn, long_sum, backtrack, crowd:
        ready = csp.Channel(5)
        handle = csp.spawn(victim, ready)
        ready.recv()
        handle.kill()
        with raises(csp.Stopped, "killed"):
            handle.join()
        equal(len(ready), 0)
    equal(len(os.listdir("/proc/self/fd")), descriptors)


def test_a_killed_interpreter_gives_its_memory_back():
    def resident():
        with open("/proc/self/statm") as sizes:
            return int(sizes.read().split()[1]) * os.sysconf("SC_PAGESIZE")

    def hoard(ready):
        held = [str(number) * 50 for number in range(100000)]
        ready.send(len(held))
        csp.Channel().recv()

    sizes = []
    for _ in range(20):
        ready = csp.Channel()
        handle = csp.spawn(hoard, ready)
        ready.recv()
        handle.kill()
        csp.select(handle)
        sizes.append(resident())
    assert sizes[-1] - sizes[0] < 200 << 20, sizes  # each round holds 30 MB


def test_only_interpreters_can_be_killed():
    with raises(TypeError, "only an interpreter"):
        csp.go(int).kill()


def test_time_limit():
    with raises(csp.Stopped, "time limit"):
        csp.spawn(stubborn, csp.Channel(5), time_limit=0.01).join()
    equal(csp.spawn(abs, -1, time_limit=3600).join(), 1)


def test_memory_limit():
    def grow():
        items = []
        while True:
            items.append([0])

    def start_tasks():
        while True:
            csp.go(csp.Channel().recv)

    def flood(value):
        channel = csp.Channel(None)
        while True:
            channel.send(value)

    def make_channels():
        return [csp.Channel() for _ in range(10**9)]

    ask, answer = csp.Channel(), csp.Channel()
    bystander = csp.spawn(lambda: [answer.send(len("x" * size)) for size in ask])
    for call in [(grow,), (bytes, 1 << 40), (pow, 10, 10**10), (start_tasks,), (flood, "text" * 50), (flood, 1),
                 (make_channels,)]:
        with raises(MemoryError):
            csp.spawn(*call, memory_limit=8 << 20).join()
        ask.send(20 << 20)
        equal(answer.recv(), 20 << 20)
    ask.close()
    bystander.join()


def test_a_child_inherits_the_limit():
    with raises(MemoryError):
        csp.spawn(lambda: csp.spawn(lambda: len(bytes(50 << 20))).join(), memory_limit=8 << 20).join()


run_tests(globals())
