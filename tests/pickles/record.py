"""Prints a pickle of each sample in each protocol, as lines of a name, the protocol and Base64.

44e77f8.txt is its output on a build of that commit, and ../skerry/earlier_pickles.py loads it:

    PYTHONPATH=tests/support skerry tests/pickles/record.py > tests/pickles/44e77f8.txt
"""
import base64
import pickle

from pickled_values import samples

for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
    for name, value in samples().items():
        print(name, protocol, base64.b64encode(pickle.dumps(value, protocol)).decode())
