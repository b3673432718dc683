"""Runs tiny jobs on a pool. usage: pools.py POOL WAY JOBS. Prints the microseconds for each job, and their sum."""
import concurrent.futures
import os
import sys
import time
from concurrent.futures import Executor

WORKERS = len(os.sched_getaffinity(0))
TABLE = {n: n for n in range(100_000)}


def square(n: int) -> int:
    return n * n


def look_up(n: int) -> int:
    return n * n + TABLE[0]


def submit(pool: Executor, jobs: int) -> int:
    futures = [pool.submit(square, n) for n in range(jobs)]
    return sum(future.result() for future in futures)


def large_global(pool: Executor, jobs: int) -> int:
    futures = [pool.submit(look_up, n) for n in range(jobs)]
    return sum(future.result() for future in futures)


def one_at_a_time(pool: Executor, jobs: int) -> int:
    return sum(pool.submit(square, n).result() for n in range(jobs))


def mapped(pool: Executor, jobs: int) -> int:
    return sum(pool.map(square, range(jobs)))


def chunked(pool: Executor, jobs: int) -> int:
    return sum(pool.map(square, range(jobs), chunksize=500))


WAYS = {"submit": submit, "map": mapped, "large_global": large_global, "one_at_a_time": one_at_a_time,
        "map_in_chunks": chunked}


def make_pool(kind: str) -> Executor:
    if kind == "Pool":
        import csp
        return csp.Pool(WORKERS)
    pool: Executor = getattr(concurrent.futures, kind)(WORKERS)
    return pool


def main(kind: str, way: str, jobs: int) -> None:
    with make_pool(kind) as pool:
        WAYS[way](pool, 100)  # starts the workers
        start = time.perf_counter()
        total = WAYS[way](pool, jobs)
        seconds = time.perf_counter() - start
    print(1e6 * seconds / jobs, total)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
