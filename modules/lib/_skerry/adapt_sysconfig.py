"""Gives Skerry the usual layout of an installation, where Debian's `sysconfig` would name CPython's dist-packages."""
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def adapt(sysconfig: "Any") -> None:
    schemes = sysconfig._INSTALL_SCHEMES
    for name in "posix_local", "deb_system":
        if name in schemes:
            schemes[name] = schemes["posix_prefix"].copy()
    preferred = sysconfig._get_preferred_schemes
    sysconfig._get_preferred_schemes = lambda: preferred() | {"prefix": "posix_prefix"}
