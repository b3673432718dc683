"""One of the GIL lab's experiments, on any Python. usage: gil.py EXPERIMENT THREADS. Prints its figure."""
import statistics
import sys
from collections.abc import Callable

from lab import experiments


def least_share(threads: int) -> float:
    turns = experiments.turns(threads, 1)
    held = [sum(end - start for who, start, end in turns if who == me) for me in range(threads)]
    return 100 * min(held) / sum(held)


def median_slice(threads: int, interval: float) -> float:
    return 1000 * statistics.median(end - start for _, start, end in experiments.turns(threads, 0.5, interval))


count = int(sys.argv[2])
figures: dict[str, Callable[[], float]] = {
    "slice_ms": lambda: median_slice(count, 0.005),
    "slice_ms_at_1_ms": lambda: median_slice(count, 0.001),
    "least_share_percent": lambda: least_share(count),
    "countdown_seconds": lambda: experiments.countdown(count, 20_000_000),
    "hashing_seconds": lambda: experiments.hashing(count),
    "echo_requests": lambda: experiments.echo(count, 1)[0],
    "echo_busy_loops": lambda: experiments.echo(count, 1)[1],
}
print(figures[sys.argv[1]](), "done")
