"""Gives a spawned interpreter the warning filters of its parent. It is imported only if those are not the usual ones.

A filter crosses as plain data, so that it makes the child import no module that it would not have.
"""
import sys

import _lineage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Awaited(type):
    """Stands for a category whose module is not imported. Until it is, no warning can be of that category."""

    def __subclasscheck__(cls, other: type) -> bool:
        category = find_category(cls.__module__, cls.__qualname__)
        return category is not None and issubclass(other, category)


def find_category(module: str, name: str) -> "Any":
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found if isinstance(found, type) else None


def describe(entry: "Any") -> "Any":
    """None for what is no filter, which `warnings` complains of only when it next looks."""
    if not isinstance(entry, tuple) or len(entry) != 5:
        return None
    action, message, category, module, line = entry
    return action, describe_pattern(message), describe_category(category), describe_pattern(module), line


def describe_pattern(pattern: "Any") -> object:
    return [pattern.pattern, pattern.flags] if type(pattern).__module__ == "re" else pattern


def describe_category(category: "Any") -> object:
    if not isinstance(category, type) or category.__module__ == "__main__":
        return category
    place = [category.__module__, category.__qualname__]
    return place if isinstance(category, Awaited) or find_category(*place) is category else category


def rebuild_pattern(description: "Any") -> object:
    return __import__("re").compile(*description) if isinstance(description, list) else description


def rebuild_category(description: "Any") -> object:
    if not isinstance(description, list):
        return description
    module, name = description
    return find_category(module, name) or Awaited(name.rpartition(".")[2], (Warning,),
                                                  {"__module__": module, "__qualname__": name})


def adapt(warnings: "Any") -> None:
    descriptions = [each for each in _lineage.take_filters() if each is not None]
    warnings.filters[:] = [
        (action, rebuild_pattern(message), rebuild_category(category), rebuild_pattern(module), line)
        for action, message, category, module, line in descriptions]
    warnings._filters_mutated()
