"""Counts primes in ranges. usage: parallel_map.py pmap|loop|processes RANGES. Prints seconds and the count.

Separate processes, one for each core, show how much speed-up the machine itself has to give.
"""
import os
import subprocess
import sys
import time

import csp

WIDTH = 5000


def count_primes(index: int) -> int:
    start = 100_001 + index * WIDTH
    return sum(all(n % d for d in range(3, int(n**0.5) + 1, 2)) for n in range(start, start + WIDTH, 2))


def in_processes(ranges: int) -> int:
    cores = len(os.sched_getaffinity(0))
    children = [subprocess.Popen([sys.executable, __file__, "loop", str(first), str(ranges), str(cores)],
                                 stdout=subprocess.PIPE) for first in range(cores)]
    return sum(int(child.communicate()[0].split()[1]) for child in children)


def main(how: str, indices: range) -> None:
    start = time.perf_counter()
    if how == "processes":
        total = in_processes(len(indices))
    else:
        total = sum(csp.pmap(count_primes, indices) if how == "pmap" else map(count_primes, indices))
    print(time.perf_counter() - start, total)


main(sys.argv[1], range(*map(int, sys.argv[2:])))
