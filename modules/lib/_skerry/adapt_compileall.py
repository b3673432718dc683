"""Skerry has no .pyc files. An installer is told that none was written, which it takes in its stride."""
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def adapt(compileall: "Any") -> None:
    def compile_file(fullname: "Any", ddir: object = None, force: object = False, rx: object = None, quiet: int = 0,
                     *others: object, **options: object) -> bool:
        """False for a Python file, and True for any other, which needs nothing."""
        if not os.fspath(fullname).endswith(".py"):
            return True
        if not quiet:
            print(f"Not compiling {os.fspath(fullname)!r}: Skerry has no .pyc files")
        return False

    compileall.compile_file = compile_file
