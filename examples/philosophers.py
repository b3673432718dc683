"""Five philosophers, and a fork between each two. A fork is a channel with room for one token."""
import csp

NAMES = ["Hypatia", "Laozi", "Plato", "Spinoza", "Zeno"]


def dine(first: csp.Channel[None], second: csp.Channel[None]) -> int:
    meals = 0
    while meals < 100:
        first.send(None)
        second.send(None)
        meals += 1
        second.recv()
        first.recv()
    return meals


forks: list[csp.Channel[None]] = [csp.Channel(1, name=f"fork {seat}") for seat in range(len(NAMES))]
diners = []
for seat, name in enumerate(NAMES):
    # Everyone takes the lower-numbered fork first, so they cannot all hold one and wait for the next.
    low, high = sorted([seat, (seat + 1) % len(NAMES)])
    diners.append(csp.spawn(dine, forks[low], forks[high], name=name))
for diner in diners:
    print(diner.name, "ate", diner.join(), "meals")
