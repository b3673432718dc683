"""Runs a program, and prints the seconds that it took and its result. usage: timed.py [--warm] [FOLDER.]NAME

The folder is programs/ by default. With --warm the program first runs untimed, so that a JIT has compiled it.
"""
import sys
import time

LEAST_WARM_UP_RUNS = 3
LEAST_WARM_UP_SECONDS = 2

name = sys.argv[-1]
program = __import__(name if "." in name else f"programs.{name}", fromlist=["main"])


def warm_up() -> None:
    enough = time.perf_counter() + LEAST_WARM_UP_SECONDS
    for _ in range(LEAST_WARM_UP_RUNS):
        program.main()
    while time.perf_counter() < enough:
        program.main()


if "--warm" in sys.argv:
    warm_up()
start = time.perf_counter()
result = program.main()
print(time.perf_counter() - start, result)
