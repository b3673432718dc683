"""A cache that drops what was least recently used, on collections.OrderedDict."""
from collections import OrderedDict


def main() -> object:
    cache: OrderedDict[int, int] = OrderedDict()
    hits = 0
    for index in range(600_000):
        key = index * index % 2003
        if key in cache:
            cache.move_to_end(key)
            hits += 1
        else:
            cache[key] = index
            if len(cache) > 500:
                cache.popitem(last=False)
    return hits, sum(cache.values())
