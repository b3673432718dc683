"""Adds InterpreterPoolExecutor to `concurrent.futures`. Like the other executors, it is imported on first use."""
import sys

from _skerry import cancel_futures

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NAME = "InterpreterPoolExecutor"


def adapt(futures: "Any") -> None:
    find_other = futures.__getattr__

    def find(name: str) -> object:
        if name != NAME:
            return find_other(name)
        return getattr(__import__("concurrent.futures.interpreter", fromlist=[NAME]), NAME)

    futures.__path__.append(__file__.rpartition("/")[0] + "/futures")
    futures.__all__ += (NAME,)
    futures.__getattr__ = find
    # If only the package has been imported anew, this is no attribute of it, and has been adapted before.
    cancel_futures.adapt(sys.modules["concurrent.futures._base"])
