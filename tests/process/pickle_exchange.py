"""Pickles travel from the reference Python to Skerry, and from Skerry to the reference, in every protocol."""
import marshal
import pickle
import subprocess
import sys

from checks import equal
from pickled_values import describe, samples


def write():
    # CPython's Element needs protocol 2, and it has no subclasses of timezone.
    return {(name, protocol): pickle.dumps(value, protocol)
            for protocol in range(pickle.HIGHEST_PROTOCOL + 1) for name, value in samples().items()
            if name != "timezone_subclass" and (name != "elements" or protocol >= 2)}


def check(pickles):
    equal(sorted(pickles), sorted(write()))
    expected = [samples() for _ in range(pickle.HIGHEST_PROTOCOL + 1)]
    for (name, protocol), data in pickles.items():
        found = describe(pickle.loads(data), protocol)
        equal((name, protocol, found), (name, protocol, describe(expected[protocol][name], protocol)))


if sys.implementation.name == "skerry":
    check(marshal.load(sys.stdin.buffer))
    marshal.dump(write(), sys.stdout.buffer)
else:
    from launch import SKERRY
    done = subprocess.run([SKERRY, __file__], input=marshal.dumps(write()), stdout=subprocess.PIPE, check=True)
    check(marshal.loads(done.stdout))
