"""Takes `pythonapi` out of `ctypes`. There is no C API behind it, and its absence is how libraries learn that."""
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn


def adapt(ctypes: "Any") -> None:
    def __getattr__(name: str) -> "NoReturn":
        reason = ": Skerry has no CPython C API" if name == "pythonapi" else ""
        raise AttributeError(f"module 'ctypes' has no attribute {name!r}{reason}", name=name, obj=ctypes)

    del ctypes.pythonapi
    ctypes.__getattr__ = __getattr__
