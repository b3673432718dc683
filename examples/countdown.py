"""The same work on N threads, which share one GIL, and on N interpreters, which have one each.

usage: countdown.py [STEPS]
"""
import _thread
import sys
import time

import csp


def count_down(steps: int, done: csp.Channel[None]) -> None:
    while steps > 0:
        steps -= 1
    done.send(None)


def seconds(workers: int, steps: int, on_threads: bool) -> float:
    done: csp.Channel[None] = csp.Channel()
    start = time.perf_counter()
    for _ in range(workers):
        if on_threads:
            _thread.start_new_thread(count_down, (steps // workers, done))
        else:
            csp.spawn(count_down, steps // workers, done)
    for _ in range(workers):
        done.recv()
    return time.perf_counter() - start


total = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000_000
print("workers  threads  interpreters")
for count in (1, 2, 4):
    print(f"{count:7} {seconds(count, total, True):7.3f}s {seconds(count, total, False):12.3f}s")
