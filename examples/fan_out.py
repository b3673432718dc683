"""Fan-out and fan-in: four interpreters take jobs from one channel and put their answers on another."""
import csp


def collatz_steps(number: int) -> int:
    steps = 0
    while number != 1:
        number = number // 2 if number % 2 == 0 else 3 * number + 1
        steps += 1
    return steps


def work(jobs: csp.Channel[range], results: csp.Channel[tuple[int, int]]) -> None:
    for starts in jobs:
        results.send(max((collatz_steps(start), start) for start in starts))


batches = [range(first, first + 1000) for first in range(1, 30000, 1000)]
jobs: csp.Channel[range] = csp.Channel()
results: csp.Channel[tuple[int, int]] = csp.Channel(len(batches))
for _ in range(4):
    csp.spawn(work, jobs, results)
with jobs:
    for batch in batches:
        jobs.send(batch)
steps, start = max(results.recv() for _ in batches)
print(f"the longest chain starts at {start} and takes {steps} steps")
