"""Counting, grouping and a breadth-first search."""
from collections import defaultdict, deque


def main() -> object:
    words = [f"w{n * n % 5003}" for n in range(100_000)]
    counts: dict[str, int] = {}
    for word in words * 5:
        counts[word] = counts.get(word, 0) + 1
    groups = defaultdict(set)
    for word, count in counts.items():
        groups[count].add(word)
    distance, frontier = {(0, 0): 0}, deque([(0, 0)])
    while frontier:
        x, y = place = frontier.popleft()
        for step in (x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1):
            if step not in distance and 0 <= step[0] < 300 and 0 <= step[1] < 300 and (step[0] * step[1]) % 7 != 3:
                distance[step] = distance[place] + 1
                frontier.append(step)
    return len(groups), sum(distance.values())
