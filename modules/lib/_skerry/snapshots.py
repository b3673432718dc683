"""Encodes a pool's functions once each, for all its workers. docs/pool.md says when that happens.

Workers may import this module, so it imports nothing from the standard library.
"""
import sys
from _functools import _lru_cache_wrapper, partial  # type: ignore[import]
from _weakref import ref

import _pools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_KEPT = 256  # of each kind

Function: "Any" = type(lambda: None)
NO_GLOBALS: "dict[str, Any]" = {}


class Snapshots:
    def __init__(self, shares_memory: bool) -> None:
        self.shares_memory = shares_memory
        # By a weak reference to the function: its snapshot, and that of its globals if they have their own.
        self.functions: "dict[Any, tuple[_pools.Snapshot, _pools.Snapshot | None]]" = {}
        # By the ids of code and a namespace, which the blank function beside the snapshot keeps alive.
        self.globals: "dict[tuple[int, int], tuple[_pools.Snapshot, Any]]" = {}

    def clear(self) -> None:
        self.functions.clear()
        self.globals.clear()

    def prepare(self, fn: "Any", args: "tuple[Any, ...]", kwargs: "dict[str, Any]") -> "tuple[Any, Any, Any]":
        """Gives the call as it is to cross. Any other callable may have changed in place, so it is copied each time."""
        if type(fn) is partial:
            return self.prepare(fn.func, fn.args + args, fn.keywords | kwargs)
        if type(fn) is Function or type(fn) is _lru_cache_wrapper:
            known = self.functions.get(ref(fn))
            if known is None or not known[0].is_current() or known[1] is not None and not known[1].is_current():
                known = self.take(fn)
            fn = known[0].carrier
        return fn, args, kwargs or None

    def for_many_jobs(self, fn: "Any") -> "Any":
        """Gives what to submit in place of any callable, so that it is encoded only now."""
        if type(fn) is Function:
            return fn
        try:
            return _pools.Snapshot(Recipe(bind, *self.prepare(fn, (), {})), self.shares_memory).carrier
        except Exception:
            return fn  # Each job then fails for the same reason, as it would with a function.

    def take(self, fn: "Any") -> "tuple[_pools.Snapshot, _pools.Snapshot | None]":
        """A lambda or nested function is often made anew for each job, so its globals get a snapshot of their own."""
        base = None
        if type(fn) is Function and "<" in fn.__qualname__ and not are_imported(fn.__globals__):
            base = self.snapshot_of_globals(fn)
            own = _pools.Snapshot(Recipe(rehome, base.carrier, with_globals(fn, NO_GLOBALS)), self.shares_memory)
        else:
            own = _pools.Snapshot(fn, self.shares_memory)
        functions = self.functions
        keep(functions, ref(fn, lambda gone: functions.pop(gone, None)), (own, base))
        return own, base

    def snapshot_of_globals(self, fn: "Any") -> "_pools.Snapshot":
        code = fn.__code__
        key = id(code), id(fn.__globals__)
        known = self.globals.get(key)
        if known is None or not known[0].is_current():
            empty_cells = tuple(type(cell)() for cell in fn.__closure__ or ())
            blank = Function(code, fn.__globals__, closure=empty_cells)
            known = _pools.Snapshot(blank, self.shares_memory), blank
            keep(self.globals, key, known)
        return known[0]


def keep(table: "dict[Any, Any]", key: object, value: object) -> None:
    """Other threads may be doing the same, so no step relies on the one before."""
    table[key] = value
    if len(table) > MOST_KEPT:
        for oldest in list(table)[:MOST_KEPT // 4]:
            table.pop(oldest, None)


def are_imported(names: "dict[str, Any]") -> bool:
    """Whether a worker gets these globals by importing their module."""
    name = names.get("__name__")
    return isinstance(name, str) and name != "__main__" and getattr(sys.modules.get(name), "__dict__", None) is names


def with_globals(fn: "Any", names: "dict[str, Any]") -> "Any":
    copy = Function(fn.__code__, names, fn.__name__, fn.__defaults__, fn.__closure__)
    copy.__kwdefaults__ = fn.__kwdefaults__
    copy.__qualname__ = fn.__qualname__
    copy.__module__ = fn.__module__
    copy.__doc__ = fn.__doc__
    copy.__annotations__ = fn.__annotations__
    copy.__dict__ = fn.__dict__
    return copy


class Recipe:
    """Crosses as the result of a call that the receiver makes."""

    def __init__(self, make: "Callable[..., object]", *parts: object) -> None:
        self.call = make, parts

    def __reduce__(self) -> "tuple[Any, ...]":
        return self.call


def rehome(blank: object, fn: object) -> object:
    return with_globals(fn, _pools.open_snapshot(blank).__globals__)


def bind(fn: object, args: "tuple[Any, ...]", kwargs: "dict[str, Any] | None") -> object:
    return partial(_pools.open_snapshot(fn), *args, **kwargs or {})
