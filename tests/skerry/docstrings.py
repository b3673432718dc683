"""What help() has to say."""
import builtins
import io
import itertools
import math
import pydoc
import re
import sys
from pathlib import Path

import csp
from checks import equal, run_tests

MANUAL = Path(__file__).resolve().parents[2] / "modules/manual"


def public(holder):
    return [getattr(holder, name) for name in vars(holder) if not name.startswith("_")]


def test_public_names_have_docstrings():
    things = public(builtins) + public(math) + public(itertools) + public(csp)
    for kind in int, float, complex, str, bytes, bytearray, memoryview, list, tuple, dict, set, frozenset, range:
        things += public(kind)
    things += public(csp.Channel) + public(csp.Handle) + public(csp.Group)
    equal([thing for thing in things if callable(thing) and not thing.__doc__], [])


def test_each_entry_of_the_manual_names_something_once():
    names = [name for page in MANUAL.glob("*.txt") for name in re.findall(r"(?:^| )#(\S+)", page.read_text(), re.M)]
    equal(len(names), len(set(names)))
    unnamed = {kind.__name__: kind for kind in object.__subclasses__() if kind.__module__ == "builtins"}
    for name in names:
        first, *rest = name.split(".")
        if "*" in name:
            continue
        found = unnamed.get(first) or getattr(builtins, first, None) or __import__(first)
        for part in rest:
            found = getattr(found, part)
        assert found.__doc__, name


def test_the_nearest_entry_is_found():
    assert str.split.__doc__.startswith("A list of the pieces") and "".split.__doc__ == str.split.__doc__
    assert str.splitlines.__doc__.startswith("A list of its lines")
    equal(int.__mod__.__doc__, "Does `self % other`.")
    assert "fields" in str.__mod__.__doc__
    equal(io.BytesIO.tell.__doc__, "The position, for seek() to come back to.")
    equal(int.real.__doc__, "Its real part.")
    equal(sys._getframe.__doc__, None)
    equal(type("Mine", (ValueError,), {}).__doc__, None)


def test_help_shows_signature_and_text():
    page = pydoc.render_doc(list, renderer=pydoc.plaintext)
    assert "sort(self, /, *, key=None, reverse=False)\n |      Puts its items in order" in page, page
    assert "Everything is waiting" in pydoc.render_doc(csp)
    equal(csp.spawn(eval, "len.__doc__", {}).join(), len.__doc__)


run_tests(globals())
