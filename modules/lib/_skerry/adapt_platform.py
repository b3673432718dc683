"""Makes `platform` name Skerry. It takes any implementation that it does not know for CPython."""
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def adapt(platform: "Any") -> None:
    parse = platform._sys_version

    def _sys_version(sys_version: "str | None" = None) -> "Any":
        parts = parse(sys_version)
        is_skerry = "[Skerry " in (sys_version or sys.version)
        return ("Skerry", *parts[1:]) if is_skerry else parts

    platform._sys_version = _sys_version
