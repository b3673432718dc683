"""What the program does with its arguments and its source, compared with the Python that runs this test."""
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from checks import equal, run_tests
from launch import program, skerry

scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)


def as_on_cpython(*arguments, **options):
    expected = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    done = skerry(*arguments, status=expected.returncode, **options)
    equal(done.stdout, expected.stdout)
    equal(done.stderr, expected.stderr)
    return done


def script(source, name="script.py"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(source if isinstance(source, bytes) else source.encode())
    return folder / name


def test_sources_and_arguments():
    show = "import sys; print(sys.argv, __name__, sys.path[0])"
    as_on_cpython(script(show), "a", "-b")
    as_on_cpython("-c", show, "a", "-b")
    as_on_cpython("-", "a", input=show)
    as_on_cpython(input=show)
    as_on_cpython("-m", "script", "a", cwd=folder)
    as_on_cpython(script(show, "application/__main__.py").parent)


def test_help_and_version():
    assert "--switch-interval" in skerry("-h").stdout
    assert skerry("-V").stdout.startswith("Skerry ")


def test_bad_options():
    assert "usage" in skerry("--nonsense", status=2).stderr
    assert "'soon' is not a positive number" in skerry("--switch-interval", "soon", status=2).stderr
    assert "'lots' is not a size" in skerry("--memory-limit", "lots", status=2).stderr
    assert "classic or responsive" in skerry("--gil", "none", status=2).stderr


def test_switch_interval():
    equal(program("import sys; print(sys.getswitchinterval())", "--switch-interval", "0.001").stdout, "0.001\n")


def test_python_options():
    as_on_cpython("-O", "-c", "assert False; print(__debug__)")
    as_on_cpython("-OO", "-c", "def f(): 'text'\nprint(f.__doc__)")
    as_on_cpython("-X", "a=b", "-X", "c", "-B", "-S", "-u", "-c", "import sys; print(sys._xoptions)")
    as_on_cpython("-X", "dev", "-W", "once", "-c", "import sys; print(sys.flags.dev_mode, sys.warnoptions)")
    as_on_cpython("-X", "dev", "-c", "import warnings; warnings.warn('hidden by default', ImportWarning)")
    as_on_cpython("-W", "ignore", "-c", "import warnings; warnings.warn('quiet')")
    as_on_cpython("-W", "error", "-c", "import warnings; warnings.warn('loud')")
    script("print('found')", "elsewhere/hidden.py")
    environment = os.environ | {"PYTHONPATH": str(folder / "elsewhere")}
    for flags in [], ["-E"], ["-I"]:
        as_on_cpython(*flags, "-c", "import hidden", env=environment)


def test_prompt_after_a_program():
    equal(skerry("-i", "-c", "x = 6", input="x * 7\n").stdout.replace(">>> ", "").strip(), "42")


def test_missing_file():
    assert f"can't open file '{folder}/no.py': [Errno 2] No such file" in skerry(folder / "no.py", status=2).stderr


def test_failures():
    for source in ["x = (1,\n", "def f(:\n  pass\n", "if x:\npass\n", "print 'hello'\n", "x = 'abc\n", "return\n",
                   "def f(a):\n    return a['k'] + 1 / 0\nf({'k': 1})\n", "def f():\n    f()\nf()\n",
                   "try:\n    [][0]\nexcept IndexError as error:\n    raise KeyError('k') from error\n",
                   "raise ExceptionGroup('both', [ValueError(1), TypeError(2)])\n", "import math\nmath.sqr(2)\n",
                   "raise SystemExit(3)\n", "raise SystemExit('why')\n", "import absent\n"]:
        as_on_cpython(script(source))


def test_files_as_users_save_them():
    source = "if True:\n\tcafé = '''a\nb'''\n\tprint(ascii(café), 'é')\n"
    for saved in [source.encode(), source.encode("utf-8-sig"), source.replace("\n", "\r\n").encode(),
                  ("# coding: latin-1\n" + source).encode("latin-1"), ("# coding: cp1252\n" + source).encode("cp1252")]:
        equal(as_on_cpython(script(saved, "déjà vu/naïve.py")).stdout, "'a\\nb' é\n")


def test_missing_library():
    error = program("import json", status=1, env=os.environ | {"SKERRY_STDLIB": f"{folder}/none"}).stderr
    assert f"{folder}/none" in error and "SKERRY_STDLIB" in error, error


def test_the_limit_on_digits():
    assert "limit (700" in program("int('1' * 701)", "-X", "int_max_str_digits=700", status=1).stderr
    equal(program("print(len(str(10**5000)))", "-X", "int_max_str_digits=0").stdout, "5001\n")
    assert "at least 640" in program("pass", "-X", "int_max_str_digits=9", status=1).stderr


def test_modules_that_expect_importlib_can_be_imported_first():
    for name in "imp", "zipimport", "_frozen_importlib":
        equal(skerry("-c", f"import {name}; print('imported')").stdout, "imported\n")


run_tests(globals())
scratch.cleanup()
