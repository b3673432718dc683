"""Site folders, .pth files and the options that turn them off, in environments that have no pip."""
import ast
import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

from checks import equal, run_tests
from launch import SKERRY, skerry

BELOW = "lib/python3.11/site-packages"
FINDER = """
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "hooked" else None
sys.meta_path.append(Finder)
"""


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def make_environment(name, *options):
    skerry("-m", "venv", "--without-pip", *options, root / name)
    return root / name / "bin/python", root / name / BELOW


def run(python, code, *flags, **variables):
    environment = os.environ | {"PYTHONUSERBASE": str(root / "user")} | variables
    done = subprocess.run([python, *flags, "-c", code], env=environment, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def value(python, expression, *flags, **variables):
    return ast.literal_eval(run(python, f"import sys; print(repr(({expression})))", *flags, **variables).stdout)


def test_the_user_site_and_what_hides_it():
    user_site = str(write(root / "user" / BELOW / "mine.py").parent)
    question = f"{user_site!r} in sys.path, bool(__import__('site').ENABLE_USER_SITE), {user_site!r} in sys.path"
    for flags, is_seen in ([], True), (["-E"], True), (["-s"], False), (["-S"], False), (["-I"], False):
        equal(value(SKERRY, question, *flags), (is_seen,) * 3)
    equal(value(SKERRY, question, PYTHONNOUSERSITE="1"), (False,) * 3)
    equal(value(SKERRY, question, "-E", PYTHONNOUSERSITE="1"), (True,) * 3)
    equal(value(make_environment("closed")[0], question), (False,) * 3)
    equal(value(make_environment("open", "--system-site-packages")[0], question), (True,) * 3)


def test_the_packages_of_the_system_python_are_left_out():
    paths = "[*__import__('site').getsitepackages(), *sys.path, *__import__('sysconfig').get_paths().values()]"
    equal([path for path in value(SKERRY, paths) if "dist-packages" in path], [])
    assert "dist-packages" not in skerry("-m", "sysconfig").stdout
    equal(value(SKERRY, "__import__('platform').python_implementation()"), "Skerry")
    as_coverage = """eval("__import__('platform').python_implementation()", {"__name__": "coverage.env"})"""
    equal(value(SKERRY, as_coverage), "CPython")


def test_an_environment_knows_its_places():
    base = value(SKERRY, "sys.prefix")
    for name, options in ("línked one", []), ("copied", ["--copies"]):
        python, packages = make_environment(name, *options)
        places = "sys.executable, sys.prefix, sys.base_prefix, __import__('sysconfig').get_path('purelib')"
        expected = str(python), str(root / name), base, str(packages)
        equal(value(python, places), expected)
        equal(value("python", places, PATH=f"/nowhere:{python.parent}"), expected)
        equal(value(python, "sys._base_executable"), value(SKERRY, "sys.executable"))
        equal(value(python, "sys.prefix", "-S"), base)


def test_plain_path_files_run_no_python():
    python, packages = make_environment("plain")
    folders = [write(root / name / "x").parent for name in ("première", "second")]
    write(packages / "b.pth", f"{folders[1]}\n{folders[0]}/\n")
    write(packages / "a.pth", "# a comment\r\n\r\nabsent\r\n../../../../première\r\n")
    equal(value(python, "sys.path[-3:]"), [str(packages), *map(str, folders)])
    equal(value(python, "'site' in sys.modules, 'os' in sys.modules"), (False, False))


def test_import_lines_and_customising_run_once():
    python, packages = make_environment("coded")
    write(packages / "a.pth", "import sys; print('line', '' in sys.path)\n")
    write(packages / "b.pth", "import absent\nimport sys; print('not reached')\n")
    write(packages / "sitecustomize.py", "print('customised')")
    done = run(python, "import csp, site, sys; print(csp.spawn(lambda: __import__('site') and 1).join(), sys.path[:1])")
    equal(done.stdout, "line False\ncustomised\n1 ['']\n")
    assert "Error processing line 1" in done.stderr and "b.pth" in done.stderr, done.stderr
    equal(run(python, "import site", "-S").stdout, "")


def test_spawned_interpreters_get_import_hooks():
    python, packages = make_environment("hooks")
    write(packages / "finder.py", FINDER.format(str(write(root / "elsewhere/file.py", "answer = 42"))))
    write(packages / "hook.pth", "import finder\n")
    write(packages / "other.pth", "import sys; print('once')\n")
    for module in "__import__('hooked')", "__import__('importlib').import_module('hooked')":
        code = f"import csp; print(csp.spawn(lambda: __import__('pathlib') and {module}.answer).join())"
        equal(run(python, code).stdout, "once\n42\n")


def test_an_archive_keeps_its_place_on_the_path():
    with zipfile.ZipFile(root / "first.zip", "w") as archive:
        archive.writestr("twice/__init__.py", "")
        archive.writestr("twice/part.py", "place = 'archive'")
    write(root / "later/twice/__init__.py")
    for prelude in "", "import sys; sys.meta_path.append(sys.meta_path[0]); ":
        code = prelude + "from twice.part import place; print(place)"
        equal(run(SKERRY, code, PYTHONPATH=f"{root}/first.zip:{root}/later").stdout, "archive\n")


def test_a_c_extension_is_named_as_one():
    write(root / "fast.abi3.so")
    assert "'fast'; it is a C extension" in skerry("-c", "import fast", cwd=root, status=1).stderr


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch).resolve()
    run_tests(globals())
