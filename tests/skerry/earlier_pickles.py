"""The pickles that commit 44e77f8 wrote, when much of the library had no native part, load to the right values."""
import base64
import copy
import datetime
import itertools
import pickle
from pathlib import Path
from xml.etree import ElementTree

from checks import equal, raises, run_tests
from pickled_values import describe, samples

LINES = (Path(__file__).parents[1] / "pickles/44e77f8.txt").read_text().splitlines()
STORED = {(name, int(protocol)): base64.b64decode(text) for name, protocol, text in map(str.split, LINES)}


def test_every_stored_pickle():
    equal(len(STORED), 21 * 6)
    for protocol, loads in itertools.product(range(6), (pickle.loads, pickle._loads)):
        expected = samples()
        for name in (name for name, stored_protocol in STORED if stored_protocol == protocol):
            found = describe(loads(STORED[name, protocol]), protocol)
            equal((name, protocol, found), (name, protocol, describe(expected[name], protocol)))


def test_what_was_shared_still_is():
    aware = pickle.loads(STORED["aware", 4])
    assert aware[0].tzinfo is datetime.timezone.utc
    assert aware[1].tzinfo is aware[2].tzinfo


def test_an_element_keeps_the_attributes_that_a_program_gave_it():
    element = ElementTree.Element.__new__(ElementTree.Element)
    element.__setstate__({"tag": "a", "attrib": {}, "_children": [], "line": 7})
    equal((element.tag, element.text, element.line), ("a", None, 7))


def test_a_loaded_tee_can_be_copied_and_pickled_again():
    for name in "tee_behind", "tee_ahead":
        for renew in copy.deepcopy, lambda copies: [copy.copy(each) for each in reversed(copies)][::-1]:
            equal(describe(renew(pickle.loads(STORED[name, 2])), 2), describe(samples()[name], 2))


def test_a_broken_chain_is_refused():
    endless = [1]
    endless.append(endless)
    for chain in endless, [1], [1, 2], [1, [2, 3]]:
        broken, = itertools.tee((), 1)
        broken.__setstate__((iter(()), chain))
        with raises(ValueError, "invalid state"):
            next(broken)


run_tests(globals())
