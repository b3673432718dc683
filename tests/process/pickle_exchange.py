"""Pickles travel from the reference Python to Skerry, and from Skerry to the reference, in every protocol."""
import marshal
import pickle
import subprocess
import sys

from checks import equal
from pickled_values import describe, samples

IS_SKERRY = sys.implementation.name == "skerry"


def cases(by_skerry):
    # CPython writes an Element only from protocol 2 on, and has no subclasses of timezone.
    return [(name, protocol) for protocol in range(pickle.HIGHEST_PROTOCOL + 1) for name in samples()
            if name != "timezone_subclass" and (name != "elements" or protocol >= 2 or by_skerry)]


def write():
    values = samples()
    return {(name, protocol): pickle.dumps(values[name], protocol) for name, protocol in cases(IS_SKERRY)}


def check(pickles):
    equal(sorted(pickles), sorted(cases(not IS_SKERRY)))
    expected = [samples() for _ in range(pickle.HIGHEST_PROTOCOL + 1)]
    for (name, protocol), data in pickles.items():
        found = describe(pickle.loads(data), protocol)
        equal((name, protocol, found), (name, protocol, describe(expected[protocol][name], protocol)))


if IS_SKERRY:
    check(marshal.load(sys.stdin.buffer))
    marshal.dump(write(), sys.stdout.buffer)
else:
    from launch import SKERRY
    done = subprocess.run([SKERRY, __file__], input=marshal.dumps(write()), stdout=subprocess.PIPE, check=True)
    check(marshal.loads(done.stdout))
