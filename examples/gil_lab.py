"""Runs the classic GIL experiments on this machine, prints their tables, and writes a page of charts."""
import argparse
import math
import os
import statistics
import sys
import threading
import time
from pathlib import Path

import csp
from lab import experiments
from lab.charts import Table
from lab.page import as_page

COUNTS = [1, 2, 4, 8]


def countdown(effort: float) -> Table:
    def in_interpreters(count: int) -> float:
        start = time.perf_counter()
        with csp.Group() as group:
            for _ in range(count):
                group.spawn(experiments.count_down, steps // count)
        return time.perf_counter() - start

    steps = int(150_000_000 * effort)
    meaning = ("Threads take turns with one GIL, so more of them finish a job no sooner. Each interpreter has a GIL of "
               "its own, so with those the time falls until every core is busy.")
    return Table("One countdown, shared out", "seconds", "workers", list(map(str, COUNTS)),
                 {"threads": [experiments.countdown(count, steps) for count in COUNTS],
                  "interpreters": [in_interpreters(count) for count in COUNTS]}, meaning)


def intervals(effort: float) -> Table:
    steps = int(100_000_000 * effort)
    choices = {"5 ms": 5e-3, "1 ms": 1e-3, "100 µs": 1e-4, "10 µs": 1e-5, "1 µs": 1e-6}
    meaning = ("A thread that has waited for one switch interval asks for the GIL. A shorter interval means more "
               "hand-overs, and their cost shows as extra time for the same countdown.")
    return Table("The same threads, switching more often", "seconds", "switch interval", list(choices),
                 {f"{count} threads": [experiments.countdown(count, steps, each) for each in choices.values()]
                  for count in COUNTS[1:]}, meaning)


def hashing(effort: float) -> Table:
    meaning = ("Native code that lets go of the GIL runs in parallel, so here threads do help, up to the number of "
               "cores.")
    return Table("SHA-256, which releases the GIL", "seconds", "threads", list(map(str, COUNTS)),
                 {"threads": [experiments.hashing(count, max(1, int(64 * effort))) for count in COUNTS]}, meaning)


def convoy(effort: float) -> Table:
    def beside_interpreters(count: int) -> float:
        with csp.Group() as group:
            spinners = [group.spawn(experiments.count_down, 10**15) for _ in range(count)]
            rate = experiments.echo(0, seconds)[0]
            for spinner in spinners:
                spinner.cancel()
        return rate

    busy, seconds = [0, 1, 2, 4], 0.6 * effort
    rows = {f"classic, {name}": [experiments.echo(count, seconds, interval)[0] for count in busy]
            for name, interval in [("5 ms", 5e-3), ("1 ms", 1e-3), ("100 µs", 1e-4)]}
    rows["responsive"] = [csp.spawn(experiments.echo, count, seconds, gil="responsive").join()[0] for count in busy]
    rows["busy in other interpreters"] = [beside_interpreters(count) for count in busy]
    meaning = ("The server gives up the GIL whenever it waits, and under the classic policy a busy thread then keeps "
               "it for a whole interval: the convoy effect. The responsive policy, or moving the busy work to other "
               "interpreters, lets it answer sooner.")
    return Table("An echo server beside busy threads", "requests a second", "busy threads",
                 list(map(str, busy)), rows, meaning)


def slices(effort: float) -> Table:
    def percentiles(seconds: list[float]) -> list[float]:
        cuts = statistics.quantiles(seconds, n=100, method="inclusive")
        return [1000 * cuts[point - 1] for point in points]

    points, rows = [1, 10, 50, 90, 99], {}
    for count in 2, 4:
        turns = experiments.turns(count, max(2 * effort, 0.5))
        own = [[turn for turn in turns if turn[0] == me] for me in range(count)]
        rows[f"slice, {count} threads"] = percentiles([end - start for _, start, end in turns])
        rows[f"wait, {count} threads"] = percentiles([b[1] - a[2] for mine in own for a, b in zip(mine, mine[1:])])
    meaning = ("A slice is one turn of a busy thread with the GIL, and should last about the switch interval of 5 ms. "
               "Between turns it waits for one slice of each other thread.")
    return Table("Time slices, and waits for the GIL", "milliseconds", "percentile", list(map(str, points)),
                 rows, meaning)


def lost_updates(effort: float) -> Table:
    def successor(number: int) -> int:
        return number + 1  # a call is a place where threads may switch

    def lost(count: int, way: str) -> float:
        total, lock = 0, threading.Lock()
        holder: csp.Channel[int] = csp.Channel(1)  # whoever has taken the number out owns it
        holder.send(0)
        added, end = [0] * count, time.monotonic() + 0.4 * effort

        def add(me: int) -> None:
            nonlocal total
            while not added[me] or time.monotonic() < end:
                added[me] += 1
                if way == "a channel":
                    holder.send(successor(holder.recv()))
                elif way == "a lock":
                    with lock:
                        total = successor(total)
                else:
                    total = successor(total)

        experiments.on_threads(count, add)
        return 100 - 100 * (total + holder.recv()) / sum(added)

    meaning = ("The GIL does not make a program's own steps atomic. A thread that loses it between reading a counter "
               "and writing it back wipes out the others' updates, unless a lock or a channel guards the counter.")
    return Table("Lost updates of a shared counter", "percent lost", "threads", list(map(str, COUNTS)),
                 {way: [lost(count, way) for count in COUNTS] for way in ["unguarded", "a lock", "a channel"]},
                 meaning)


def positive(text: str) -> float:
    number = float(text)
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return number


def writable(text: str) -> Path:
    """Checks the path and leaves the file alone, so that an earlier page lasts until there is a new one."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write to '{text}'")
    return path


def introduction(effort: float) -> str:
    cores = len(os.sched_getaffinity(0))
    setting = f"Measured with {cores} {'core' if cores == 1 else 'cores'}, at an effort of {effort:g}."
    if cores == 1:
        return f"{setting} Nothing can run in parallel on one core."
    return f"{setting} Other work on the machine, or a small effort, blurs the figures."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", nargs="?", default="gil_lab.html", type=writable, help="where the charts go")
    parser.add_argument("--effort", type=positive, default=1.0, help="scales the length of each experiment")
    options = parser.parse_args()
    steps = [countdown, intervals, hashing, convoy, slices, lost_updates]
    print(introduction(options.effort), end="\n\n")
    tables = []
    for number, step in enumerate(steps, 1):
        print(f"[{number}/{len(steps)}] {step.__name__.replace('_', ' ')}...", file=sys.stderr)
        tables.append(step(options.effort))
        print(tables[-1].as_text(), flush=True)
    options.page.write_text(as_page("The GIL lab", introduction(options.effort), tables), encoding="utf-8")
    print("The charts are in", options.page)


main()
