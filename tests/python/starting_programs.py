"""Ways to start and import a program: .pyc files, zip archives, namespace packages and options."""
import compileall
import importlib.resources
import importlib.util
import os
import py_compile
import subprocess
import sys
import tempfile
import zipapp
from pathlib import Path

from checks import equal, raises, run_tests

scratch = tempfile.TemporaryDirectory()
root = Path(scratch.name)
sys.path.insert(0, str(root))


def write(name, text):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    importlib.invalidate_caches()
    return path


def output_of(*arguments, **variables):
    return subprocess.check_output([sys.executable, *arguments], text=True, env=os.environ | variables)


def test_code_with_no_source():
    sources = [write("bare/__init__.py", "kind = 'package'"), write("bare/leaf.py", "def f(): return 7")]
    assert compileall.compile_dir(root / "bare", legacy=True, quiet=1)
    for source in sources:
        source.unlink()
    import bare.leaf
    equal((bare.kind, bare.leaf.f(), Path(bare.leaf.__file__).name), ("package", 7, "leaf.pyc"))


def test_compiling_finds_errors():
    assert not compileall.compile_file(write("wrong.py", "def"), quiet=2)
    with raises(py_compile.PyCompileError, "SyntaxError"):
        py_compile.compile(root / "wrong.py", doraise=True)


def test_the_cache_is_named():
    source = write("named.py", "")
    import named
    equal(py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH), named.__cached__)
    data = Path(named.__cached__).read_bytes()
    equal((data[:4], data[8:16]), (importlib.util.MAGIC_NUMBER, importlib.util.source_hash(b"")))


def test_binary_scripts():
    source = write("app/__main__.py", "import sys; print(__name__, sys.argv[1:], sys.path[0].rpartition('/')[2])")
    zipapp.create_archive(source.parent, root / "app.pyz", interpreter="/bin/false")
    equal(output_of(root / "app.pyz", "x"), "__main__ ['x'] app.pyz\n")
    equal(output_of("-I", source.parent), "__main__ [] app\n")
    equal(output_of(py_compile.compile(source, root / "app" / "one.pyc")), "__main__ [] app\n")


def test_a_namespace_package_follows_the_path():
    write("first/spread/one.py", "")
    write("first/spread/data.txt", "text")
    write("second/spread/two.py", "")
    sys.path.append(str(root / "first"))
    import spread.one
    equal((importlib.resources.files(spread) / "data.txt").read_text(), "text")
    sys.path.append(str(root / "second"))
    import spread.two
    equal((len(spread.__path__), spread.__file__), (2, None))


def test_importing_futures_again():
    import concurrent.futures
    del sys.modules["concurrent.futures"]
    equal(importlib.import_module("concurrent.futures").Future().done(), False)
    assert concurrent.futures


def test_options_from_variables():
    program = "import sys; f = sys.flags; print(f.optimize, f.dev_mode, sys.get_int_max_str_digits())"
    equal(output_of("-c", program, PYTHONOPTIMIZE="2", PYTHONDEVMODE="1", PYTHONINTMAXSTRDIGITS="700"), "2 True 700\n")


def test_warnings_about_bytes():
    program = """if True:
        for mistake in "str(b'')", "'' == b''", "bytearray() != ''", "repr(b''), b'' == None":
            try:
                eval(mistake)
            except BytesWarning as warning:
                print(warning)"""
    equal(output_of("-bb", "-c", program).splitlines(), ["str() on a bytes instance",
          "Comparison between bytes and string", "Comparison between bytearray and string"])


run_tests(globals())
scratch.cleanup()
