"""The library's `site`, less the search for packages that it makes as it is imported. Skerry has made that natively."""
import _imp
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_names: "dict[str, Any]" = globals()
_native: "Any" = _imp
_system: "Any" = sys


class _TopLevel(dict[str, object]):
    """Stands in for the globals at the library's top level, where its two entry points then do nothing."""

    def __setitem__(self, name: str, value: object) -> None:
        _names[name] = value

    def __getitem__(self, name: str) -> object:
        return (lambda: None) if name in ("main", "_script") else _names[name]


def _leave_out_system_packages() -> None:
    """Skerry may share its prefix with the system's CPython, whose dist-packages are built for that."""
    folders_below = _names["getsitepackages"]

    def getsitepackages(prefixes: "list[str] | None" = None) -> "list[str]":
        """The global site folders, whether or not they exist."""
        folders = []
        for prefix in dict.fromkeys(_names["PREFIXES"] if prefixes is None else prefixes):
            if prefix in (sys.prefix, sys.base_prefix):
                folders.append(f"{prefix}/lib/python3.11/site-packages")
            else:
                folders += folders_below([prefix])
        return folders

    _names["getsitepackages"] = getsitepackages


def _describe_start_up(prefixes: "list[str]") -> None:
    _names["PREFIXES"] = prefixes
    _names["ENABLE_USER_SITE"] = sys.base_prefix in prefixes and _names["check_enableusersite"]()
    _names["getusersitepackages"]()
    _names["setcopyright"]()
    if not sys.flags.isolated:
        _names["enablerlcompleter"]()


exec(_native._code_of_file(f"{_system._stdlib_dir}/site.py"), _names, _TopLevel())
_leave_out_system_packages()
if _system._site_prefixes:
    _describe_start_up(_system._site_prefixes)
if __name__ == "__main__":
    _names["_script"]()
