"""Milliseconds for one run of a small program. usage: simulation.py WORKLOAD explore|spawn"""
import sys
import time

import csp


def channels() -> None:
    results: csp.Channel[int] = csp.Channel()
    csp.go(results.send, 1)
    csp.spawn(results.send, 2)
    assert results.recv() + results.recv() == 3


def locks() -> None:
    import threading
    lock = threading.Lock()
    counts = [0]

    def count() -> None:
        with lock:
            counts[0] += 1

    threads = [threading.Thread(target=count) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counts == [2]


def a_day_of_sleeps() -> None:
    for _ in range(24 * 60 * 60):
        time.sleep(1)


WORKLOADS = {"channels": (channels, 10_000), "locks": (locks, 1000), "a_day_of_sleeps": (a_day_of_sleeps, 10)}


def main() -> None:
    program, runs = WORKLOADS[sys.argv[1]]
    start = time.perf_counter()
    if sys.argv[2] == "explore":
        csp.explore(program, runs=runs)
    else:
        for _ in range(runs):
            csp.spawn(program).join()
    print((time.perf_counter() - start) / runs * 1e3, runs)


main()
