"""PYTHONIOENCODING."""
import os
import subprocess
import sys

from checks import equal, run_tests

DESCRIBE = "import sys; print(*[f'{s.encoding}:{s.errors}' for s in (sys.stdin, sys.stdout, sys.stderr)])"


def run(setting, source, *flags, given=b""):
    environment = {**os.environ, "PYTHONIOENCODING": setting, "LC_ALL": "C.UTF-8"}
    return subprocess.run([sys.executable, *flags, "-c", source], env=environment, input=given, capture_output=True)


def test_names():
    equal(run("Latin-1", DESCRIBE).stdout, b"iso8859-1:strict iso8859-1:strict iso8859-1:backslashreplace\n")
    equal(run(":ignore", DESCRIBE).stdout, b"utf-8:ignore utf-8:ignore utf-8:backslashreplace\n")
    equal(run("UTF8:", DESCRIBE).stdout, b"utf-8:strict utf-8:strict utf-8:backslashreplace\n")


def test_text_in_and_out():
    equal(run("latin-1", r"print('\xe9')").stdout, b"\xe9\n")
    equal(run("cp1252", "print(ascii(input()))", given=b"\x80\n").stdout, b"'\\u20ac'\n")
    equal(run("ascii:replace", r"print('\xe9')").stdout, b"?\n")
    assert b"UnicodeEncodeError" in run("ascii", r"print('\xe9')").stderr
    assert run("latin-1", r"raise ValueError('\xe9\u20ac')").stderr.endswith(b"\xe9\\u20ac\n")


def test_flags_that_hide_it():
    for flag in "-E", "-I":
        equal(run("latin-1", r"print('\xe9')", flag).stdout, b"\xc3\xa9\n")


def test_an_unknown_encoding():
    done = run("no-such-codec", "pass")
    equal(done.returncode, 1)
    assert b"unknown encoding: no-such-codec" in done.stderr


run_tests(globals())
