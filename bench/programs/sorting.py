"""The built-in sort with and without keys, a heap, and a quicksort in Python."""
import heapq


def quicksort(items: list[int]) -> list[int]:
    if len(items) < 2:
        return items
    pivot, *rest = items
    return quicksort([n for n in rest if n < pivot]) + [pivot] + quicksort([n for n in rest if n >= pivot])


def main() -> object:
    numbers = [pow(7, n, 1_000_003) for n in range(60_000)]
    records = sorted(((n % 100, str(n)) for n in numbers), reverse=True)
    records.sort(key=lambda record: record[1])
    heap: list[tuple[int, int]] = []
    for index, number in enumerate(numbers):
        heapq.heappush(heap, (number, index))
    return quicksort(numbers) == sorted(numbers), records[7], [heapq.heappop(heap) for _ in numbers][9]
