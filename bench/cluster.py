"""csp.connect, on a server of its own. usage: cluster.py WAY COUNT. Prints the figure, and a result to compare."""
import itertools
import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import csp

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
brokers: Any = __import__("brokers")

JOB_SECONDS = 0.01
MICROSECONDS = 1e6


def tiny(number: int) -> int:
    return number + 1


def busy(number: int) -> int:
    end = time.thread_time() + JOB_SECONDS
    while time.thread_time() < end:
        sum(range(2000))
    return number + 1


def report(work: Callable[[], object], count: int) -> None:
    start = time.perf_counter()
    result = work()
    print((time.perf_counter() - start) / count * MICROSECONDS, result)


def send(url: str, count: int) -> None:
    channel = csp.connect(url).channel("sink", count)

    def send_all() -> int:
        for number in range(count):
            channel.send(number)
        return len(channel)

    report(send_all, count)


def send_from_c(url: str, count: int) -> None:
    channel = csp.connect(url).channel("sink", count)
    program = Path(sys.executable).parent / "bench/plain_nats"
    print(subprocess.check_output([program, url, "skerry.channel.sink", str(count)], text=True).strip(), len(channel))


def echo(url: str) -> None:
    """Serves both functions, and answers each message on a channel with one on another."""
    with csp.connect(url) as cluster:
        cluster.serve("tiny", tiny)
        cluster.serve("busy", busy)
        answers = cluster.channel("answers")
        for number in cluster.channel("questions"):
            answers.send(tiny(number))


def use_server_process(url: str, way: str, count: int) -> None:
    with ExitStack() as stack:
        cluster = stack.enter_context(csp.connect(url))
        stack.enter_context(subprocess.Popen(brokers.ending_with_us(sys.executable, __file__, "echo", url)))
        questions, answers = stack.enter_context(cluster.channel("questions")), cluster.channel("answers")

        def round_trip(number: int) -> Any:
            questions.send(number)
            return answers.recv()

        round_trip(0)
        if way == "one_by_one":
            report(lambda: sum(map(round_trip, range(count))), count)
        elif way == "endless":
            report_growth(cluster.map("tiny", itertools.count()), count)
        else:
            report(lambda: sum(cluster.map(way, range(count))), count)


def report_growth(results: Iterator[int], count: int) -> None:
    """The resident MiB after so many results."""
    last = deque(itertools.islice(results, count), 1)
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    print(pages * os.sysconf("SC_PAGE_SIZE") / 2**20, *last)


def main(way: str, count: int) -> None:
    if way == "pmap":
        report(lambda: sum(csp.pmap(busy, range(count))), count)
        return
    with brokers.Broker() as broker:
        if way == "send":
            send(broker.url, count)
        elif way == "send_from_c":
            send_from_c(broker.url, count)
        else:
            use_server_process(broker.url, way, count)


if sys.argv[1] == "echo":
    echo(sys.argv[2])
else:
    main(sys.argv[1], int(sys.argv[2]))
