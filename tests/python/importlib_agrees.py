"""importlib and the import statement find the same modules, and take turns on each."""
import importlib
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
import traceback

from checks import equal, run_tests

FIRST_IMPORT = """import _thread, sys
def load(names, done):
    try:
        for name in names:
            __import__(name)
    except BaseException as error:
        print(name, repr(error))
    done.release()
sys.setswitchinterval(1e-6)
locks = []
for names in ["importlib"], ["errno", "math", "itertools", "keyword", "binascii", "stat", "token"], ["zipimport"]:
    locks.append(_thread.allocate_lock())
    locks[-1].acquire()
    _thread.start_new_thread(load, (names, locks[-1]))
for lock in locks:
    lock.acquire()
print([name for name in ("errno", "keyword", "token", "zipimport") if sys.modules[name].__spec__ is None])
"""


def test_the_first_import_beside_others():
    for _ in range(5):
        done = subprocess.run([sys.executable, "-c", FIRST_IMPORT], capture_output=True, text=True)
        equal((done.stdout, done.stderr), ("[]\n", ""))


def test_one_waits_for_the_other():
    for first, second in (__import__, importlib.import_module), (importlib.import_module, __import__):
        sys.started, sys.asking = threading.Event(), threading.Event()
        with tempfile.TemporaryDirectory() as folder:
            with open(os.path.join(folder, "slow_module.py"), "w") as file:
                file.write("import sys\nsys.started.set()\nsys.asking.wait()\nfinished = True\n")
            sys.path.insert(0, folder)
            thread = threading.Thread(target=first, args=("slow_module",))
            thread.start()
            sys.started.wait()
            sys.asking.set()
            assert second("slow_module").finished
            thread.join()
            sys.path.remove(folder)
            del sys.modules["slow_module"]


def test_reloading_importlib_keeps_the_hooks():
    class Finder:
        @staticmethod
        def find_spec(name, path, target=None):
            return None

    sys.meta_path.append(Finder)
    importlib.reload(importlib)
    sys.meta_path.remove(Finder)
    assert "decoder" in [each.name for each in pkgutil.iter_modules(importlib.import_module("json").__path__)]


def test_hooks_add_no_frames_to_a_failed_import():
    class Finder:
        @staticmethod
        def find_spec(name, path, target=None):
            if name == "bad_hook":
                raise KeyError(name)

    def frames_below(name):
        try:
            __import__(name)
        except Exception as error:
            return [frame.name for frame in traceback.extract_tb(error.__traceback__)][1:]

    sources = {"divides": "1 / 0", "misspelt": "a b", "indirect": "import divides", "needy": "import absent"}
    expected = {"absent": [], "json.absent": [], "misspelt": [], "divides": ["<module>"], "needy": ["<module>"],
                "indirect": ["<module>", "<module>"]}
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            with open(os.path.join(folder, name + ".py"), "w") as file:
                file.write(source)
        sys.path.append(folder)
        sys.meta_path.insert(0, Finder)
        equal({name: frames_below(name) for name in expected}, expected)
        equal(frames_below("bad_hook")[-2:], ["_find_spec", "find_spec"])
        sys.meta_path.remove(Finder)
        sys.path.remove(folder)


run_tests(globals())
