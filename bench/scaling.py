"""A fixed amount of work, split among workers. usage: scaling.py UNIT WORK WORKERS. Prints seconds and a result."""
import sys
import threading
import time

import csp


def compute(steps: int) -> int:
    left = steps * 100
    while left > 0:
        left -= 1
    return steps


def allocate(steps: int) -> int:
    return sum(len([{"id": n, "path": [n, str(n)]} for n in range(4)]) for _ in range(steps)) // 4


def exchange(steps: int) -> int:
    """Each worker talks to a task of its own, so the workers share nothing."""
    def produce() -> None:
        with channel:
            for number in range(steps * 4):
                channel.send((number, "text"))

    channel: csp.Channel[object] = csp.Channel(16)
    csp.go(produce)
    return sum(1 for _ in channel) // 4


def main(unit: str, name: str, workers: int) -> None:
    work = compute if name == "compute" else allocate if name == "allocation" else exchange
    results: csp.Channel[int] = csp.Channel(workers)

    def run(share: int) -> None:
        results.send(work(share))

    total, start = 1_000_000, time.perf_counter()
    for worker in range(workers):
        share = (total + worker) // workers
        if unit == "threads":
            threading.Thread(target=run, args=(share,)).start()
        else:
            csp.go(run, share) if unit == "tasks" else csp.spawn(run, share)
    done = sum(results.recv() for _ in range(workers))
    print(time.perf_counter() - start, done)


main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
