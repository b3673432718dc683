"""Makes a virtual environment, and installs projects into it with pip. No index is used."""
import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

from checks import equal, run_tests
from launch import skerry

WHEELS = "/usr/share/python-wheels"
PROJECT = """
[build-system]
requires = ["setuptools", "wheel"]
build-backend = "setuptools.build_meta"
[project]
name = "{0}"
version = "1.0"
scripts = {{{0} = "{0}:main"}}
"""
MODULE = "import sys\ndef main():\n    print({!r}, sys.implementation.name)\n"


def run(program, *arguments, status=0):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHONPATH"))}
    environment["PIP_CONFIG_FILE"] = os.devnull
    for name in "CC", "LDSHARED":
        environment.pop(name, None)
    done = subprocess.run([root / "env/bin" / program, *arguments], env=environment, cwd=root, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == status, done.stdout
    return done.stdout


def install(*arguments, status=0):
    sources = "--no-index", "--find-links", WHEELS, "--find-links", root / "wheels"
    return run("pip", "install", "--no-cache-dir", "--disable-pip-version-check", *sources, *arguments, status=status)


def make_wheel(name, tag):
    path = root / "wheels" / f"{name}-1.0-{tag}.whl"
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}.py", MODULE.format(tag))
        facts = f"{name}-1.0.dist-info"
        wheel.writestr(f"{facts}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        wheel.writestr(f"{facts}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{facts}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main\n")
        wheel.writestr(f"{facts}/RECORD", "")
    return path


def make_project(name):
    folder = root / f"{name}-project"
    (folder / name).mkdir(parents=True)
    (folder / "pyproject.toml").write_text(PROJECT.format(name))
    (folder / name / "__init__.py").write_text(MODULE.format(name))
    return folder


def test_a_new_environment_starts_without_running_python():
    equal(run("python", "-c", "import sys; print({'os', 'site', 'importlib'} & set(sys.modules))"), "set()\n")
    assert "/setuptools/" in run("python", "-c", "import distutils; print(distutils.__file__)")


def test_the_pure_wheel_is_chosen():
    make_wheel("both", binary_tag)
    make_wheel("both", "py3-none-any")
    output = install("both", "wheel")
    assert "error" not in output.lower() and "warning" not in output.lower(), output
    equal(run("both"), "py3-none-any skerry\n")
    equal(list((root / "env").rglob("*.pyc")), [])


def test_a_source_tree():
    install(make_project("built"))
    equal(run("built"), "built skerry\n")


def test_an_editable_project():
    project = make_project("edited")
    install("--no-build-isolation", "--editable", project)
    (project / "edited/__init__.py").write_text(MODULE.format("changed"))
    equal(run("edited"), "changed skerry\n")
    equal(run("python", "-c", "import csp, edited; csp.spawn(edited.main).join()"), "changed skerry\n")


def test_a_c_extension_is_refused_by_name():
    make_wheel("binary", binary_tag)
    assert "binary needs a C extension" in install("binary", status=1)
    project = make_project("native")
    (project / "fast.c").write_text("#include <Python.h>\n")
    (project / "setup.py").write_text("from setuptools import *\nsetup(ext_modules=[Extension('fast', ['fast.c'])])")
    assert "fast.c: this package needs a C extension" in install("--no-build-isolation", project, status=1)


binary_tag = f"cp311-cp311-linux_{os.uname().machine}"
with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch).resolve()
    skerry("-m", "venv", root / "env")
    run_tests(globals())
