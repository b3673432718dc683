"""Runs a script that is no text: a zip archive with a `__main__` module, or a .pyc file."""
import importlib.machinery
import pkgutil
import runpy
import sys
from typing import Any


def run(path: str, has_program_folder: bool) -> bool:
    """False if it is neither."""
    if pkgutil.get_importer(path) is not None:
        replaced = 1 if has_program_folder else 0
        sys.path[:replaced] = [path]
        runner: Any = runpy
        runner._run_module_as_main("__main__", alter_argv=False)
        return True
    if not path.endswith(".pyc"):
        return False
    loader = importlib.machinery.SourcelessFileLoader("__main__", path)
    code: Any = loader.get_code("__main__")
    names = vars(sys.modules["__main__"])
    names.update(__file__=path, __cached__=None, __loader__=loader)
    exec(code, names)
    return True
