"""The prime sieve as a chain of tasks: each prime found adds a task that drops its multiples.

usage: sieve.py [COUNT]
"""
import sys

import csp


def count_from_two(out: csp.Channel[int]) -> None:
    number = 2
    while True:
        out.send(number)
        number += 1


def drop_multiples(prime: int, numbers: csp.Channel[int], out: csp.Channel[int]) -> None:
    for number in numbers:
        if number % prime:
            out.send(number)


def main(count: int) -> None:
    numbers: csp.Channel[int] = csp.Channel()
    csp.go(count_from_two, numbers)
    for _ in range(count):
        prime = numbers.recv()  # whatever gets through every filter is prime
        print(prime)
        filtered: csp.Channel[int] = csp.Channel()
        csp.go(drop_multiples, prime, numbers, filtered)
        numbers = filtered
    # The tasks are cancelled when the program ends.


main(int(sys.argv[1]) if len(sys.argv) > 1 else 25)
