"""Totals a ledger in CSV by month and account, in parallel. usage: csv_job.py time|cpu ROWS

Skerry uses `csp.pmap`, and CPython a `multiprocessing.Pool` that forks, which is its quickest way to start. Both get
the same chunks of lines. It prints the seconds, of the clock or of CPU with the workers', and a digest of the totals.
"""
import csv
import os
import sys
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal

CHUNK_ROWS = 5000
CENT = Decimal("0.01")
PAYMENT_TERM = timedelta(days=30)

Totals = dict[tuple[int, int, str], Decimal]


def make_chunks(rows: int) -> list[str]:
    start = datetime(2020, 1, 1)
    lines = [f'{start + timedelta(minutes=7 * row)},"Account {row % 23}, Ltd",{row % 9 + 1},{row % 997}.{row % 100:02},'
             f"0.{row % 4 * 7:02}\n" for row in range(rows)]
    return ["".join(lines[first:first + CHUNK_ROWS]) for first in range(0, rows, CHUNK_ROWS)]


def total_chunk(chunk: str) -> Totals:
    totals: Totals = defaultdict(Decimal)
    for sold, account, quantity, price, tax in csv.reader(chunk.splitlines()):
        due = datetime.fromisoformat(sold) + PAYMENT_TERM
        amount = Decimal(price) * int(quantity) * (1 + Decimal(tax))
        totals[due.year, due.month, account] += amount.quantize(CENT, ROUND_HALF_UP)
    return dict(totals)


def merge(parts: Iterable[Totals]) -> Totals:
    totals: Totals = defaultdict(Decimal)
    for part in parts:
        for key, amount in part.items():
            totals[key] += amount
    return totals


def total_in_parallel(chunks: list[str]) -> Totals:
    if sys.implementation.name == "skerry":
        import csp
        return merge(csp.pmap(total_chunk, chunks))
    import multiprocessing
    # Leaving the block ends the workers and waits for them, which adds their CPU time to this process's.
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        return merge(pool.imap_unordered(total_chunk, chunks))


def cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def main(figure: str, rows: int) -> None:
    clock = {"time": time.perf_counter, "cpu": cpu_seconds}[figure]
    chunks = make_chunks(rows)
    start = clock()
    totals = total_in_parallel(chunks)
    print(clock() - start, zlib.crc32(repr(sorted(totals.items())).encode()))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
