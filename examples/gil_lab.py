"""Runs the classic GIL experiments on this machine, prints their tables, and writes a page of charts."""
import argparse
import statistics
import sys
import threading
import time

import csp
from lab import experiments
from lab.charts import Table

COUNTS = [1, 2, 4, 8]


def countdown(effort: float) -> Table:
    def in_interpreters(count: int) -> float:
        start = time.perf_counter()
        with csp.Group() as group:
            for _ in range(count):
                group.spawn(experiments.count_down, steps // count)
        return time.perf_counter() - start

    steps = int(150_000_000 * effort)
    return Table("One countdown, shared out", "seconds", "workers", list(map(str, COUNTS)),
                 {"threads": [experiments.countdown(count, steps) for count in COUNTS],
                  "interpreters": [in_interpreters(count) for count in COUNTS]})


def intervals(effort: float) -> Table:
    steps = int(100_000_000 * effort)
    choices = {"5 ms": 5e-3, "1 ms": 1e-3, "100 µs": 1e-4, "10 µs": 1e-5, "1 µs": 1e-6}
    return Table("The same threads, switching more often", "seconds", "switch interval", list(choices),
                 {f"{count} threads": [experiments.countdown(count, steps, each) for each in choices.values()]
                  for count in COUNTS[1:]})


def hashing(effort: float) -> Table:
    return Table("SHA-256, which releases the GIL", "seconds", "threads", list(map(str, COUNTS)),
                 {"threads": [experiments.hashing(count, max(1, int(64 * effort))) for count in COUNTS]})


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
    return Table("An echo server beside busy threads", "requests a second", "busy threads", list(map(str, busy)), rows,
                 logarithmic=True)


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
    return Table("Time slices, and waits for the GIL", "milliseconds", "percentile", list(map(str, points)), rows)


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

    return Table("Lost updates of a shared counter", "percent lost", "threads", list(map(str, COUNTS)),
                 {way: [lost(count, way) for count in COUNTS] for way in ["unguarded", "a lock", "a channel"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", nargs="?", default="gil_lab.html", type=argparse.FileType("w", encoding="utf-8"))
    parser.add_argument("--effort", type=float, default=1.0, help="scales the length of each experiment")
    options = parser.parse_args()
    steps = [countdown, intervals, hashing, convoy, slices, lost_updates]
    with options.page as page:
        page.write('<!DOCTYPE html>\n<meta charset="utf-8"><title>The GIL lab</title>\n')
        for number, step in enumerate(steps, 1):
            print(f"[{number}/{len(steps)}] {step.__name__.replace('_', ' ')}...", file=sys.stderr)
            table = step(options.effort)
            print(table.as_text(), flush=True)
            page.write(f"<p>{table.as_svg()}</p>\n")
    print("The charts are in", page.name)


main()
