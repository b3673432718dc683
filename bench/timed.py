"""Runs one of programs/, and prints the seconds that it took and its result. usage: timed.py NAME"""
import sys
import time

program = __import__(f"programs.{sys.argv[1]}", fromlist=["main"])
start = time.perf_counter()
result = program.main()
print(time.perf_counter() - start, result)
