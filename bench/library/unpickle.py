"""pickle.loads of small messages, records, numbers and instances."""
import pickle

from library._records import VALUES

PICKLES = [(pickle.dumps(value, 5), times) for value, times in VALUES]


def main() -> object:
    return sum(len(pickle.loads(data)) for data, times in PICKLES for _ in range(times))
