"""A wrapper that starts Skerry can make itself sys.executable."""
import os

from checks import equal, run_tests
from launch import SKERRY, program


def executable_with(value, *flags):
    environment = os.environ | {"PYTHONEXECUTABLE": value}
    return program("import sys; print(sys.executable)", *flags, env=environment).stdout.strip()


def test_the_variable_names_the_executable_even_when_isolated():
    equal(executable_with("/opt/wrapper"), "/opt/wrapper")
    equal(executable_with("/opt/wrapper", "-I"), "/opt/wrapper")


def test_an_empty_variable_is_ignored():
    equal(executable_with(""), os.path.realpath(SKERRY))


run_tests(globals())
