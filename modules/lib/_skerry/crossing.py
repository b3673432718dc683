"""How the library's objects cross where pickle has no way, or the wrong one.

Each rule gives what `__reduce__` would. modules/csp/crossing/customs.cpp says which types it is for, and this module is
imported only once one of them crosses.
"""
import _thread
import _weakref
import gc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    Recipe = tuple[Any, ...]

_object: "Any" = object
_threads: "Any" = _thread

# What the weak containers make for themselves.
WEAK_MACHINERY = "data", "_remove", "_pending_removals", "_iterating", "_dirty_len"


class Expendable:
    """Arrives as its value, or as the repr of that if it cannot cross."""

    def __init__(self, value: object) -> None:
        self.value = value


def attributes_without(instance: object, *names: str) -> "dict[str, Any]":
    return {name: value for name, value in vars(instance).items() if name not in names}


def fill_attributes(instance: object, attributes: "dict[str, Any]") -> None:
    vars(instance).update(attributes)


def native_base(instance: object) -> "Any":
    is_class = 1 << 9  # of `__flags__`
    return next(kind for kind in type(instance).__mro__ if not kind.__flags__ & is_class)


def derived_container(container: "Any") -> "Recipe":
    """It is filled through its base, so that none of its own methods runs before it has its attributes."""
    base = native_base(container)
    state = _object.__getstate__(container)
    if base is frozenset:
        return frozenset.__new__, (type(container), list(frozenset.__iter__(container))), state
    items = list(base.items(container) if issubclass(base, dict) else base.__iter__(container))
    if base.__name__ == "defaultdict":
        arguments = [base.default_factory.__get__(container), items]
    elif base.__name__ == "deque":
        arguments = [items, base.maxlen.__get__(container)]
    else:
        arguments = [items]
    return base.__new__, (type(container),), (base, arguments, state), None, None, fill_container


def fill_container(container: "Any", contents: "tuple[Any, list[Any], Any]") -> None:
    base, arguments, state = contents
    attributes, members = state if isinstance(state, tuple) else (state, None)
    if attributes:
        fill_attributes(container, attributes)
    for name, value in (members or {}).items():
        object.__setattr__(container, name, value)
    if base.__name__ != "OrderedDict":
        base.__init__(container, *arguments)
        return
    # Its `__init__` would go through the subclass's `__setitem__`.
    for key, value in arguments[0]:
        base.__setitem__(container, key, value)


def enum_member(member: object) -> "Recipe | None":
    """As its base would make it, if that is by a call of the class. The enum would only look for a member."""
    base = native_base(member)
    if base.__reduce_ex__ is not object.__reduce_ex__:
        maker, arguments, *_ = base.__reduce_ex__(member, 4)
    elif base.__reduce__ is not object.__reduce__:
        maker, arguments, *_ = base.__reduce__(member)
    else:
        return None
    if maker is not type(member):
        return None
    return base.__new__, (maker, *arguments), vars(member), None, None, fill_attributes


def comparison_key(key: object) -> "Recipe":
    """It holds the comparing function, and once it has been called also the object."""
    wrapped = [getattr(key, "obj")] if getattr(key, "obj", None) is not None else []
    return make_comparison_key, (gc.get_referents(key)[0], *wrapped)


def make_comparison_key(compare: "Any", *wrapped: object) -> object:
    key = __import__("_functools").cmp_to_key(compare)
    return key(*wrapped) if wrapped else key


def dialect(form: "Any") -> "Recipe":
    names = ("delimiter", "doublequote", "escapechar", "lineterminator", "quotechar", "quoting", "skipinitialspace",
             "strict")
    return __import__("copyreg").__newobj_ex__, (type(form), (), {name: getattr(form, name) for name in names})


def argument_parser(part: object) -> "Recipe":
    return object.__new__, (type(part),), vars(part), None, None, fill_argument_parser


def fill_argument_parser(part: object, attributes: "dict[str, Any]") -> None:
    """`argparse` knows its marker, which is a str, by identity."""
    marker = __import__("argparse").SUPPRESS
    for name, value in attributes.items():
        vars(part)[name] = marker if isinstance(value, str) and value == marker else value


def log_handler(handler: object) -> "Recipe":
    return make_log_handler, (type(handler),), attributes_without(handler, "lock")


def make_log_handler(kind: type) -> object:
    """This gives it a lock of its own, and has it flushed when the interpreter ends."""
    made: object = object.__new__(kind)
    __import__("logging").Handler.__init__(made)
    return made


def view(seen: "Any") -> "Recipe":
    """`seen.mapping` would be only a proxy. The view's type is named after the method that makes it."""
    mapping, = gc.get_referents(seen)
    owner, _, method = type(seen).__name__.partition("_")
    return make_view, (mapping, owner == "odict", method)


def make_view(mapping: "Any", is_ordered: bool, method: str) -> object:
    kind = __import__("_collections").OrderedDict if is_ordered else dict
    return getattr(kind, method)(mapping)


def context(variables: "Any") -> "Recipe":
    return type(variables), (), list(variables.items()), None, None, fill_context


def fill_context(variables: "Any", pairs: "list[tuple[Any, Any]]") -> None:
    for variable, value in pairs:
        variables.run(variable.set, value)


def structure(packer: "Any") -> "Recipe":
    return make_structure, (type(packer), packer.format), getattr(packer, "__dict__", None)


def make_structure(kind: "Any", layout: str) -> object:
    base = __import__("_struct").Struct
    made = base.__new__(kind)
    base.__init__(made, layout)
    return made


def system_random(source: "Any") -> "Recipe":
    """It draws from the system, and has no state to copy."""
    return __import__("_random").Random.__new__, (type(source),), vars(source), None, None, fill_attributes


def json_decoder(decoder: object) -> "Recipe":
    state = attributes_without(decoder, "scan_once")
    return object.__new__, (type(decoder),), state, None, None, fill_json_decoder


def fill_json_decoder(decoder: "Any", state: "dict[str, Any]") -> None:
    vars(decoder).update(state)
    decoder.scan_once = __import__("json.scanner").scanner.make_scanner(decoder)


def cached_property(descriptor: object) -> "Recipe":
    return with_new_lock(descriptor, "lock")


def cookie_jar(jar: object) -> "Recipe":
    return with_new_lock(jar, "_cookies_lock")


def with_new_lock(instance: object, name: str) -> "Recipe":
    """For a lock that guards only the object itself, so that the copy is safe with one of its own."""
    return make_with_lock, (type(instance), name), attributes_without(instance, name)


def make_with_lock(kind: type, name: str) -> object:
    made: object = object.__new__(kind)
    vars(made)[name] = _threads.RLock()
    return made


class Gone:
    """What a dead reference once referred to."""

    def method(self) -> None:
        pass


def dead_reference(is_proxy: bool) -> "Recipe":
    return make_dead_reference, (is_proxy,)


def make_dead_reference(is_proxy: bool) -> object:
    return _weakref.proxy(Gone()) if is_proxy else _weakref.ref(Gone())


def weak_method(reference: "Any") -> "Recipe":
    """The method is looked up again, since nothing would hold a copy of its function."""
    method = reference()
    if method is None:
        return make_weak_method, (type(reference), Gone(), "method")
    name = getattr(method, "__name__", "")
    if getattr(method.__self__, name, None) != method:
        return type(reference), (method,)
    return make_weak_method, (type(reference), method.__self__, name)


def make_weak_method(kind: "Any", instance: object, name: str) -> object:
    return kind(getattr(instance, name))


def weak_set(members: "Any") -> "Recipe":
    return weak_container(members, [(member,) for member in members])


def weak_mapping(mapping: "Any") -> "Recipe":
    return weak_container(mapping, list(mapping.items()))


def weak_container(container: object, entries: "Iterable[tuple[Any, ...]]") -> "Recipe":
    """The copy keeps only the entries that something else holds in the receiver, so a cache arrives empty."""
    base = next(kind for kind in type(container).__mro__ if kind.__module__ in ("weakref", "_weakrefset"))
    state = attributes_without(container, *WEAK_MACHINERY), [Expendable(entry) for entry in entries]
    return make_weak_container, (type(container), base), state, None, None, fill_weak_container


def make_weak_container(kind: type, base: "Any") -> object:
    made: object = object.__new__(kind)
    base.__init__(made)
    return made


def fill_weak_container(container: "Any", state: "tuple[dict[str, Any], list[Any]]") -> None:
    attributes, entries = state
    vars(container).update(attributes)
    for entry in entries:
        if isinstance(entry, str):
            continue
        if len(entry) == 1:
            container.add(entry[0])
        else:
            container[entry[0]] = entry[1]
