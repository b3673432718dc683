"""Adds `concurrent.interpreters`."""
TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def adapt(concurrent: "ModuleType") -> None:
    concurrent.__path__.append(__file__.rpartition("/")[0] + "/concurrent")
