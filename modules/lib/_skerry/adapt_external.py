"""Gives .pyc files a magic number of Skerry's, so that neither it nor CPython takes the other's for its own."""
import _imp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_native: "Any" = _imp


def adapt(external: "Any") -> None:
    external.MAGIC_NUMBER = _native._bytecode_version().to_bytes(2, "little") + b"\r\n"
    external._RAW_MAGIC_NUMBER = int.from_bytes(external.MAGIC_NUMBER, "little")
