"""How the classes and function pointers of `ctypes` cross between interpreters. Each rule gives a recipe, as
`__reduce__` does. A copy of a class's attributes would not do, since its layout is worked out as it is made.
"""
import ctypes
from types import GetSetDescriptorType, MemberDescriptorType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Recipe = tuple[Any, ...]

# What a class must be made with.
SKELETON = {"__module__", "__slots__", "_abstract_", "_anonymous_", "_argtypes_", "_flags_", "_length_", "_pack_",
            "_restype_", "_swappedbytes_", "_type_"}
TWINS = "__ctype_be__", "__ctype_le__"
SOURCE_PLACE = "0"  # of its library or callable, in the `_objects` of a function pointer


def remake_class(kind: "Any") -> "Recipe":
    """Those that ctypes makes on demand must be the very ones that it would make in the receiver."""
    own = vars(kind)
    if own.get("__ctype_be__") is kind and own.get("__ctype_le__", kind) is not kind:
        return getattr, (kind.__ctype_le__, "__ctype_be__")
    if kind.__bases__ == (ctypes.Array,) and kind._type_ * kind._length_ is kind:
        return array_of, (kind._type_, kind._length_, ctypes.sizeof(kind))
    if getattr(ctypes, "_pointer_type_cache").get(own.get("_type_", kind)) is kind:
        return ctypes.POINTER, (kind._type_,)
    prototype = own.get("_restype_"), own.get("_argtypes_"), own.get("_flags_")
    if any(kind is known for known in getattr(ctypes, "_c_functype_cache").values()):
        return function_type, prototype
    return class_by_value(kind)


def array_of(element: "Any", length: int, size: int) -> object:
    if ctypes.sizeof(element) * length != size:
        raise TypeError(f"an array of {element.__name__} arrived before its fields; define it in a module")
    return element * length


def function_type(result: "Any", arguments: "Any", flags: int) -> object:
    uses_errno = bool(flags & getattr(ctypes, "_FUNCFLAG_USE_ERRNO"))
    uses_last_error = bool(flags & getattr(ctypes, "_FUNCFLAG_USE_LASTERROR"))
    return ctypes.CFUNCTYPE(result, *arguments, use_errno=uses_errno, use_last_error=uses_last_error)


def class_by_value(kind: "Any") -> "Recipe":
    skeleton = {"__qualname__": kind.__qualname__}
    attributes = {}
    for name, value in vars(kind).items():
        if name in SKELETON:
            skeleton[name] = value
        elif name != "_fields_" and name not in TWINS and not is_made_with_class(value):
            attributes[name] = value
    fields = Fields(kind) if "_fields_" in vars(kind) else None
    arguments = type(kind), kind.__name__, kind.__bases__, skeleton
    return make_class, arguments, (fields, attributes), None, None, fill_class


def is_made_with_class(value: object) -> bool:
    if isinstance(value, classmethod):
        return not hasattr(value.__func__, "__code__") and getattr(value, "__name__", "") == "from_param"
    return isinstance(value, (GetSetDescriptorType, MemberDescriptorType)) or type(value).__name__ == "CField"


def native_metaclass(metaclass: type) -> "Any":
    """What a derived one does to a class has been done in the sender."""
    return next(base for base in metaclass.__mro__ if base.__module__ == "_ctypes")


def make_class(metaclass: type, name: str, bases: "tuple[type, ...]", skeleton: "dict[str, Any]") -> object:
    return native_metaclass(metaclass).__new__(metaclass, name, bases, skeleton)


class Fields:
    """Sets them as it arrives: after the class, which they may point to, but before its methods and their globals."""

    def __init__(self, kind: "Any") -> None:
        self.kind = kind

    def __reduce__(self) -> "Recipe":
        return set_fields, (self.kind, self.kind._fields_)


def set_fields(kind: type, fields: object) -> None:
    """The receiver may have had the class already."""
    if "_fields_" not in vars(kind):
        native_metaclass(type(kind)).__setattr__(kind, "_fields_", fields)


def fill_class(kind: type, state: "tuple[None, dict[str, Any]]") -> None:
    _, attributes = state
    for name, value in attributes.items():
        native_metaclass(type(kind)).__setattr__(kind, name, value)


def reduce_function(function: "Any") -> "Recipe":
    """A library is loaded for the whole process, so its addresses hold everywhere. A callback is made again."""
    kept = function._objects or {}
    source: "Any" = kept.get(SOURCE_PLACE)
    is_plain = function._b_needsfree_ and len(kept) == (source is not None)
    if not is_plain:
        raise ValueError("a function pointer that was cast, or is part of other data, cannot cross")
    is_callback = type(source).__name__ == "CThunkObject"
    target = source.callable if is_callback else ctypes.c_size_t.from_address(ctypes.addressof(function)).value
    settings = {name: getattr(function, name) for name in ("argtypes", "errcheck", "_paramflags")}
    settings = {name: value for name, value in settings.items() if value is not None}
    settings |= {"restype": function.restype} | getattr(function, "__dict__", {})
    return type(function), (target,), settings, None, None, fill_function


def fill_function(function: object, settings: "dict[str, Any]") -> None:
    for name, value in settings.items():
        setattr(function, name, value)
