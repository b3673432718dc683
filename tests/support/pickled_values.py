"""Values whose pickles depend on how their classes are implemented, and a way to compare them after a journey.

Stored pickles name these classes and samples, so add to them but change none.
"""
import collections
import decimal
import itertools
import zoneinfo
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from xml.etree import ElementTree


class Day(date):
    pass


class Moment(datetime):
    pass


class Clock(time):
    pass


class Span(timedelta):
    pass


class Fixed(tzinfo):
    def __init__(self, minutes=0):
        self.minutes = minutes

    def utcoffset(self, moment):
        return timedelta(minutes=self.minutes)

    def __repr__(self):
        return f"Fixed({self.minutes})"


class Slotted(tzinfo):
    __slots__ = "hours",

    def __init__(self, hours):
        self.hours = hours

    def __getinitargs__(self):
        return self.hours,

    def __repr__(self):
        return f"Slotted({self.hours})"


class Money(decimal.Decimal):
    pass


class Ledger(collections.OrderedDict):
    pass


try:
    class Office(timezone):
        __slots__ = "floor", "__dict__"
except TypeError:
    Office = None  # CPython's timezone is final


def with_attributes(value, **attributes):
    for name, attribute in attributes.items():
        setattr(value, name, attribute)
    return value


def dates():
    east = timezone(timedelta(hours=5, minutes=30))
    yield "dates", [date.min, date.max, date(2024, 2, 29)]
    yield "times", [time.min, time.max, time(1, 2, 3, 4, east), time(23, tzinfo=timezone.utc)]
    yield "datetimes", [datetime.min, datetime.max, datetime(2020, 1, 2, 3, 4, 5, 678901)]
    yield "aware", [datetime(2020, 1, 2, tzinfo=zone) for zone in (timezone.utc, east, east, Fixed(-90), Slotted(2))]
    yield "timedeltas", [timedelta.min, timedelta.max, timedelta(0), timedelta(-1, 2, 3)]
    yield "timezones", [timezone.utc, timezone.min, timezone.max, timezone(timedelta(0), "Zulu"),
                        timezone(timedelta(microseconds=-1), "é"), timezone(Span(hours=1))]
    yield "subclasses", [Day(1999, 12, 31), Moment(2000, 1, 1, 1, tzinfo=east), Clock(4, 5), Span(1, 2, 3)]
    yield "iso_calendar", date(2021, 1, 3).isocalendar()
    yield "folds", [datetime(2021, 10, 31, 2, 30, fold=1), time(2, 30, fold=1, tzinfo=east)]
    paris = zoneinfo.ZoneInfo("Europe/Paris")
    yield "zoneinfo", [paris, zoneinfo.ZoneInfo.no_cache("Asia/Tokyo"), datetime(2021, 7, 1, tzinfo=paris)]
    if Office:
        yield "timezone_subclass", with_attributes(Office(timedelta(hours=-3), "HQ"), floor=7, city="Rio")


def decimals():
    numerals = "0", "-0.00", "1.50", "1E+30", "9" * 60, "-Infinity", "NaN123", "sNaN"
    yield "decimals", [decimal.Decimal(numeral) for numeral in numerals] + [Money("2.5")]
    yield "decimal_tuple", decimal.Decimal("-1.5").as_tuple()
    unusual = decimal.Context(5, decimal.ROUND_UP, -9, 9, 0, 1, [decimal.Inexact, decimal.Rounded], [decimal.Clamped])
    yield "contexts", [decimal.Context(), decimal.BasicContext, decimal.ExtendedContext, unusual]


def ordered_dicts():
    moved = collections.OrderedDict.fromkeys("abcd", 0)
    moved.move_to_end("c", last=False)
    moved.move_to_end("a")
    yield "ordered_dicts", [collections.OrderedDict(), moved, Ledger(b=1, a=2)]
    yield "ordered_attributes", [with_attributes(kind(x=1), note="n") for kind in (collections.OrderedDict, Ledger)]
    looped = collections.OrderedDict(a=1)
    looped["self"] = looped
    yield "ordered_loop", looped


def elements():
    root = ElementTree.Element("root", key="é")
    root.text = "before"
    ElementTree.SubElement(root, "bare")
    with_attributes(ElementTree.SubElement(root, "{space}full", {"a": "1"}), text="in", tail="after")
    yield "elements", [root, ElementTree.Element("alone")]


def tees():
    # CPython keeps the items in blocks of 57.
    for name, leads in ("tee_fresh", (0, 0)), ("tee_behind", (3, 58, 0, 57, 70)), ("tee_ahead", (70, 57, 13, 12, 80)):
        copies = itertools.tee(range(75), len(leads))
        for copy, lead in zip(copies, leads):
            list(itertools.islice(copy, lead))
        yield name, list(copies)


def samples():
    """New values each time, by name."""
    return dict(itertools.chain(dates(), decimals(), ordered_dicts(), elements(), tees()))


def describe(value, protocol):
    """What a pickle of this protocol must keep of a sample. It uses up iterators."""
    if isinstance(value, list):
        return [describe(item, protocol) for item in value]
    if isinstance(value, tuple):
        return repr(tuple(value))
    if isinstance(value, (datetime, time)):
        value = value.replace(fold=value.fold if protocol >= 4 else 0)
    if isinstance(value, ElementTree.Element):
        return [value.tag, value.attrib, value.text, value.tail, describe(list(value), protocol)]
    if isinstance(value, decimal.Context):
        signals = [sorted(signal.__name__ for signal in chosen if chosen[signal])
                   for chosen in (value.flags, value.traps)]
        return [value.prec, value.rounding, value.Emin, value.Emax, value.capitals, value.clamp, signals]
    if hasattr(value, "__next__"):
        return list(value)
    extras = [getattr(value, name, None) for name in ("note", "floor", "city")]
    return [type(value).__name__, repr(value), extras]
