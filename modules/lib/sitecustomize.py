"""Becomes the next `sitecustomize` on the path after the library's, which is the system's and is meant for CPython."""
import _imp
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _become_the_next(native: "Any") -> None:
    for folder in sys.path:
        file, package_folders = native._locate(str(folder), __name__)
        if file is None or native._is_library_file(file):
            continue
        globals()["__file__"] = file
        if package_folders:
            globals().update(__path__=package_folders, __package__=__name__)
        exec(native._code_of_file(file), globals())
        return
    raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)


_become_the_next(_imp)
