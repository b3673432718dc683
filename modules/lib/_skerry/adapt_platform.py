"""Makes `platform` name Skerry. It takes any implementation that it does not know for CPython."""
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# These take any Python that is not CPython for PyPy, and then fail. They ask in order to know which lines a tracer is
# shown, and Skerry shows CPython's.
TOLD_CPYTHON = {"coverage.env"}


def adapt(platform: "Any") -> None:
    parse = platform._sys_version

    def _sys_version(sys_version: "str | None" = None) -> "Any":
        parts = parse(sys_version)
        is_skerry = "[Skerry " in (sys_version or sys.version)
        return ("Skerry", *parts[1:]) if is_skerry else parts

    def python_implementation() -> "Any":
        """Names the implementation of Python."""
        asker = sys._getframe().f_back
        if asker is not None and asker.f_globals.get("__name__") in TOLD_CPYTHON:
            return "CPython"
        return platform._sys_version()[0]

    python_implementation.__module__ = platform.__name__
    python_implementation.__qualname__ = python_implementation.__name__
    platform._sys_version = _sys_version
    platform.python_implementation = python_implementation
