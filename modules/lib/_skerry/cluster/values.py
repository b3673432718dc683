"""Python's values as CBOR. `_cluster` does the plain data, and calls `describe` and `rebuild` for what has a tag.

A message chooses among the fixed forms below and the classes that the receiver has registered, and can name nothing
else. Each form checks the types of its arguments, since `bytearray(10**12)` is as easy to ask for as `bytearray(b"")`.
Library modules are imported when first needed, because every worker of a service imports this one.
"""
import sys

import _cluster
import csp
from _skerry.cluster.errors import OverLimitError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

VERSION = "1"

DATETIME_TEXT = 0
DATETIME_SECONDS = 1
POSITIVE_BIG_INT = 2
NEGATIVE_BIG_INT = 3
DECIMAL_FRACTION = 4
NAMED_FORM = 27  # an array of a name and its arguments
UUID_BYTES = 37
SET = 258
DATE_TEXT = 1004
SELF_DESCRIBED = 55799

# Changing the base of a number takes more than linear time, so a longer Decimal goes as text.
MOST_DIGITS = 600
MOST_BITS = 14_000


def named(name: str, *arguments: object) -> tuple[int, object]:
    return NAMED_FORM, [name, *arguments]


def describe_int(number: int) -> tuple[int, object]:
    tag, size = (POSITIVE_BIG_INT, number) if number >= 0 else (NEGATIVE_BIG_INT, -1 - number)
    return tag, size.to_bytes((size.bit_length() + 7) // 8, "big")


def describe_decimal(number: "Any") -> tuple[int, object]:
    is_negative, digits, exponent = number.as_tuple()
    if not number.is_finite() or len(digits) > MOST_DIGITS or is_negative and number.is_zero():
        return named("Decimal", str(number))
    mantissa = int("".join(map(str, digits)))
    return DECIMAL_FRACTION, [exponent, -mantissa if is_negative else mantissa]


def describe_zone(moment: "Any") -> "str | None":
    """The key of its ZoneInfo. Any other zone goes as the offset that it has at that moment."""
    zoneinfo = sys.modules.get("zoneinfo")
    return moment.tzinfo.key if zoneinfo and isinstance(moment.tzinfo, zoneinfo.ZoneInfo) else None


def describe_datetime(moment: "Any") -> tuple[int, object]:
    zone, offset = describe_zone(moment), moment.utcoffset()
    is_standard = offset is not None and offset.total_seconds() % 60 == 0 and zone is None and not moment.fold
    if is_standard:
        return DATETIME_TEXT, moment.isoformat()
    return named("datetime", moment.isoformat(), moment.fold, zone)


# By the module and name of the exact type.
DESCRIBERS: "dict[tuple[str, str], Callable[[Any], tuple[int, object]]]" = {
    ("builtins", "int"): describe_int,
    ("builtins", "str"): lambda text: named("str", text.encode("utf-8", "surrogatepass")),
    ("builtins", "set"): lambda members: (SET, list(members)),
    ("builtins", "frozenset"): lambda members: named("frozenset", set(members)),
    ("builtins", "bytearray"): lambda data: named("bytearray", bytes(data)),
    ("builtins", "complex"): lambda number: named("complex", number.real, number.imag),
    ("collections", "Counter"): lambda counts: named("Counter", dict(counts)),
    ("collections", "OrderedDict"): lambda table: named("OrderedDict", dict(table.items())),
    ("collections", "deque"): lambda items: named("deque", list(items), items.maxlen),
    ("decimal", "Decimal"): describe_decimal,
    ("datetime", "datetime"): describe_datetime,
    ("datetime", "date"): lambda day: (DATE_TEXT, day.isoformat()),
    ("datetime", "time"): lambda time: named("time", time.isoformat(), time.fold, describe_zone(time)),
    ("datetime", "timedelta"): lambda span: named("timedelta", span.days, span.seconds, span.microseconds),
    ("uuid", "UUID"): lambda identifier: (UUID_BYTES, identifier.bytes),
}


def is_enum(kind: type) -> bool:
    enum = sys.modules.get("enum")
    return enum is not None and issubclass(kind, enum.Enum)


def is_dataclass(kind: type) -> bool:
    return hasattr(kind, "__dataclass_fields__")


def describe(value: "Any") -> tuple[int, object]:
    kind = type(value)
    if kind is tuple:
        return NAMED_FORM, ["tuple", *value]
    describer = DESCRIBERS.get((kind.__module__, kind.__qualname__))
    if describer is not None:
        return describer(value)
    if is_enum(kind):
        # A combination of flags has no member of its own.
        return named("enum", kind.__name__, value.name if value.name in type(value).__members__ else value.value)
    if is_dataclass(kind):
        import dataclasses
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return named("dataclass", kind.__name__, fields)
    raise csp.NotShareableError(f"cannot send a '{kind.__qualname__}' object to another machine: only plain data, "
                                "dataclasses and enums go there")


def expect(value: "Any", *kinds: type) -> "Any":
    if type(value) not in kinds:
        raise ValueError(f"it has {type(value).__name__} where {kinds[0].__name__} should be")
    return value


def rebuild_decimal(content: "Any") -> object:
    import decimal
    exponent, mantissa = expect(content, list, tuple)
    if expect(mantissa, int).bit_length() > MOST_BITS:
        raise ValueError(f"the mantissa of a decimal fraction has more than {MOST_BITS} bits")
    sign, digits, _ = decimal.Decimal(mantissa).as_tuple()
    return decimal.Decimal((sign, digits, expect(exponent, int)))


def rebuild_decimal_text(text: "Any") -> object:
    import decimal
    return decimal.Decimal(expect(text, str))


known_zones: set[str] = set()


def in_zone(moment: "Any", fold: "Any", key: "Any") -> object:
    if key is None:
        return moment.replace(fold=fold)
    import zoneinfo
    if not known_zones:
        known_zones.update(zoneinfo.available_timezones())
    # For any other key, ZoneInfo would try to import a package that is named after it.
    if expect(key, str) not in known_zones:
        raise ValueError(f"this machine has no time zone {key[:100]!r}")
    return moment.replace(fold=fold, tzinfo=zoneinfo.ZoneInfo(key))


def rebuild_datetime(text: "Any", fold: "Any" = 0, key: "Any" = None) -> object:
    import datetime
    return in_zone(datetime.datetime.fromisoformat(text), fold, key)


def rebuild_timestamp(seconds: "Any") -> object:
    import datetime
    return datetime.datetime.fromtimestamp(expect(seconds, int, float), datetime.timezone.utc)


def rebuild_date(text: "Any") -> object:
    import datetime
    return datetime.date.fromisoformat(text)


def rebuild_time(text: "Any", fold: "Any", key: "Any") -> object:
    import datetime
    return in_zone(datetime.time.fromisoformat(text), fold, key)


def rebuild_timedelta(days: "Any", seconds: "Any", microseconds: "Any") -> object:
    import datetime
    return datetime.timedelta(expect(days, int), expect(seconds, int), expect(microseconds, int))


def rebuild_uuid(data: "Any") -> object:
    import uuid
    return uuid.UUID(bytes=expect(data, bytes))


def rebuild_counter(counts: "Any") -> object:
    import collections
    return collections.Counter(expect(counts, dict))


def rebuild_ordered_dict(table: "Any") -> object:
    import collections
    return collections.OrderedDict(expect(table, dict))


def rebuild_deque(items: "Any", longest: "Any") -> object:
    import collections
    return collections.deque(expect(items, list), longest)


TAGS: "dict[int, Callable[[Any], object]]" = {
    DATETIME_TEXT: rebuild_datetime,
    DATETIME_SECONDS: rebuild_timestamp,
    POSITIVE_BIG_INT: lambda data: int.from_bytes(expect(data, bytes), "big"),
    NEGATIVE_BIG_INT: lambda data: -1 - int.from_bytes(expect(data, bytes), "big"),
    DECIMAL_FRACTION: rebuild_decimal,
    UUID_BYTES: rebuild_uuid,
    DATE_TEXT: rebuild_date,
    SELF_DESCRIBED: lambda content: content,
}

FORMS: "dict[str, Callable[..., object]]" = {
    "tuple": lambda *items: items,
    "str": lambda data: expect(data, bytes).decode("utf-8", "surrogatepass"),
    "frozenset": lambda members: frozenset(expect(members, set, frozenset)),
    "bytearray": lambda data: bytearray(expect(data, bytes)),
    "complex": lambda real, imaginary: complex(expect(real, float), expect(imaginary, float)),
    "Counter": rebuild_counter,
    "OrderedDict": rebuild_ordered_dict,
    "deque": rebuild_deque,
    "Decimal": rebuild_decimal_text,
    "datetime": rebuild_datetime,
    "time": rebuild_time,
    "timedelta": rebuild_timedelta,
}


def encode(value: object, limit: int) -> bytes:
    try:
        return _cluster.encode(value, describe, limit)
    except _cluster.LimitError as error:
        raise OverLimitError(f"cannot send the message: {error}") from None


class Reader:
    """Decodes messages, with the classes that have been registered."""

    def __init__(self) -> None:
        self.classes: dict[str, Any] = {}

    def register(self, kind: type) -> None:
        if not isinstance(kind, type) or not (is_enum(kind) or is_dataclass(kind)):
            raise TypeError(f"only a dataclass or an enum can be registered, not {kind!r}")
        if self.classes.setdefault(kind.__name__, kind) is not kind:
            raise ValueError(f"another class is registered under the name '{kind.__name__}'")

    def decode(self, data: bytes, version: str = VERSION) -> "Any":
        if version != VERSION:
            found = f"is of version {version[:20]!r}" if version else "has no Skerry-Version header"
            raise csp.ReceiveError(f"cannot read the message: it {found}, and only version {VERSION} is known")
        try:
            return _cluster.decode(data, self.rebuild)
        except Exception as error:
            raise csp.ReceiveError(f"cannot read the message: {str(error)[:300]}") from error

    def rebuild(self, tag: int, content: "Any") -> object:
        if tag != NAMED_FORM:
            if tag not in TAGS:
                raise ValueError(f"it has the unknown tag {tag}")
            return TAGS[tag](content)
        name, *arguments = expect(content, list, tuple)
        if expect(name, str) in FORMS:
            return FORMS[name](*arguments)
        if name == "dataclass":
            return self.rebuild_dataclass(*arguments)
        if name == "enum":
            return self.rebuild_member(*arguments)
        raise ValueError(f"it has the unknown form {name[:100]!r}")

    def find_class(self, name: "Any", is_of_sort: "Callable[[type], bool]") -> "Any":
        kind = self.classes.get(expect(name, str))
        if kind is None:
            raise ValueError(f"the class {name[:100]!r} has not been listed with cluster.register")
        if not is_of_sort(kind):
            raise ValueError(f"the class {name!r} is registered here as another sort of class")
        return kind

    def rebuild_member(self, name: "Any", member: "Any") -> object:
        kind = self.find_class(name, is_enum)
        if type(member) is int and member.bit_length() <= MOST_BITS:
            return kind(member)
        if expect(member, str) not in kind.__members__:
            raise ValueError(f"{name} has no member {member[:100]!r}")
        return kind[member]

    def rebuild_dataclass(self, name: "Any", given: "Any") -> object:
        """As between interpreters, neither `__init__` nor `__post_init__` is called."""
        import dataclasses
        kind = self.find_class(name, is_dataclass)
        fields = dataclasses.fields(kind)
        if not expect(given, dict).keys() <= {field.name for field in fields}:
            raise ValueError(f"it gives {name} a field that the class lacks here")
        made = kind.__new__(kind)
        for field in fields:
            if field.name in given:
                value = given[field.name]
            elif field.default is not dataclasses.MISSING:
                value = field.default
            elif field.default_factory is not dataclasses.MISSING:
                value = field.default_factory()
            else:
                raise ValueError(f"it lacks the field '{field.name}' of {name}")
            object.__setattr__(made, field.name, value)
        return made
