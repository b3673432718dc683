"""Code is built only from bytes that Skerry made. It then crosses like any other."""
import base64
import marshal
import random
import types
from pathlib import Path

import csp
from checks import effort, equal, raises, run_tests


def sample(items, key=abs):
    try:
        return sorted([item * 2 for item in items], key=key)
    except TypeError:
        return None


CODE = sample.__code__


def test_edited_bytes_are_refused():
    for part in "co_code", "co_exceptiontable":
        original = getattr(CODE, part)
        edits = [original[:index] + bytes([byte ^ 1]) + original[index + 1:] for index, byte in enumerate(original)]
        for edited in *edits, b"", original[:-2], original + b"\0\0", getattr(equal.__code__, part):
            with raises(ValueError, "not made by this version of Skerry"):
                CODE.replace(**{part: edited})


def test_parts_must_fit_the_instructions():
    nothing = (None,) * len(CODE.co_consts)
    for changes in ({"co_argcount": 1}, {"co_freevars": ("x",)}, {"co_cellvars": ("x",)}, {"co_names": ()},
                    {"co_consts": ()}, {"co_consts": nothing}, {"co_consts": (*nothing, None)},
                    {"co_varnames": (), "co_nlocals": 0}):
        with raises(ValueError, "instructions"):
            CODE.replace(**changes)


def test_code_may_lose_its_lines():
    bare = types.FunctionType(CODE.replace(co_linetable=b""), globals())
    equal(bare([2, -1], abs), [-2, 4])
    equal({line for _, _, line in bare.__code__.co_lines()}, {None})


def test_cpythons_code_is_refused():
    with raises(ValueError, "CPython's code objects"):
        marshal.loads(b"\xe3" + bytes(50))


def test_damaged_data_raises_or_runs():
    data, generator = marshal.dumps(CODE), random.Random(1)
    for _ in range(effort(1000)):
        damaged = bytearray(data)
        damaged[generator.randrange(len(data))] = generator.randrange(256)
        try:
            outcome = types.FunctionType(marshal.loads(damaged), globals())([2, -1], abs)
        except (ValueError, TypeError, EOFError, NameError):
            continue
        assert outcome is None or len(outcome) == 2


def test_stored_code_of_format_1_runs():
    """A function with a class, generators, `with`, `match` and a format. Changing the opcodes takes a migration."""
    stored = (Path(__file__).parents[1] / "pickles/marshalled_code_1.txt").read_text()
    program = types.FunctionType(marshal.loads(base64.b64decode(stored)), globals())
    equal(program(7), ("  36", [-2, -4, -6]))


def test_loaded_code_crosses():
    loaded = types.FunctionType(marshal.loads(marshal.dumps(CODE)), globals())
    equal(csp.spawn(loaded, [2, -1], abs).join(), [-2, 4])


run_tests(globals())
