"""pickle.dumps of small messages, records, numbers and instances."""
import pickle

from library._records import VALUES


def main() -> object:
    return sum(pickle.dumps(value, 5).endswith(pickle.STOP) for value, times in VALUES for _ in range(times))
