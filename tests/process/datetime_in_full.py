"""`datetime` agrees with the reference on random values, texts and time zones."""
import operator
import os
import pickle
import random
import time as clock
from datetime import date, datetime, time, timedelta, timezone

from checks import effort
from comparison import compare_with_skerry, outcome

OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod, divmod,
             operator.eq, operator.lt, operator.ge]
UNITS = "days seconds microseconds milliseconds minutes hours weeks".split()
# Rules, so that no zone files are needed: a northern and a southern summer, the second of half an hour.
ZONES = "UTC0", "EST5EDT,M3.2.0,M11.1.0", "LHST-10:30LHDT-11,M10.1.0,M4.1.0"


def shown(function, *arguments):
    return repr(outcome(function, *arguments))


def any_number(chance):
    whole = chance.randint(-9, 9) * 10 ** chance.choice([0, 0, 1, 3, 6, 9, 16, 25]) + chance.randint(-2, 2)
    return chance.choice([whole, whole, whole / 2, whole / 2e6, whole * chance.random(), True])


def any_delta(chance):
    reach = 10 ** chance.choice([0, 1, 6, 11, 16, 19])
    return timedelta(microseconds=chance.randint(-reach, reach))


def any_zone(chance):
    offset = timedelta(microseconds=chance.randint(-1400, 1400) * chance.choice([60_000_000, 1_000_000, 1_000_001]))
    return chance.choice([None, None, timezone.utc, timezone(offset), timezone(offset, "5%d")])


def any_datetime(chance):
    ordinal = chance.choice([1, 3652059, 737000, chance.randint(1, 3652059), chance.randint(1, 3652059)])
    of_day = timedelta(0, chance.choice([0, 60, chance.randrange(86400)]), chance.choice([0, chance.randrange(10**6)]))
    return (datetime.fromordinal(ordinal) + of_day).replace(tzinfo=any_zone(chance), fold=chance.randrange(2))


def any_value(chance):
    moment = any_datetime(chance)
    return chance.choice([moment, moment, moment.date(), moment.timetz(), any_delta(chance), any_delta(chance)])


def ends_of_years():
    for year in [*range(1, 9999, 37), *range(1896, 2104), 9999]:
        days = date(year, 1, 1), date(year, 3, 1) - timedelta(1), date(year, 12, 31)
        yield year, [repr((day.isocalendar(), day.timetuple(), date.fromordinal(day.toordinal()))) for day in days]
        yield year, [shown(date.fromisocalendar, year, week, 7) for week in (1, 52, 53)]


def arithmetic():
    chance = random.Random(1)
    for _ in range(effort(1500)):
        amounts = {unit: any_number(chance) for unit in chance.sample(UNITS, chance.randint(1, 3))}
        yield amounts, shown(lambda: timedelta(**amounts))
        pair = [any_value(chance), chance.choice([any_value, any_value, any_number])(chance)]
        chance.shuffle(pair)
        yield repr(pair), [shown(function, *pair) for function in OPERATORS]


def conversions():
    chance = random.Random(2)
    for _ in range(effort(500)):
        value = any_value(chance)
        methods = "isoformat ctime timetuple utctimetuple utcoffset tzname total_seconds weekday __str__".split()
        yield repr(value), [shown(operator.methodcaller(name), value) for name in methods]
        yield repr(value), [shown(format, value, "%Y %j %H:%M:%S.%f %z %Z %%f %a"), shown(value.__reduce_ex__, 4)]
        yield repr(value), hash(value) == hash(pickle.loads(pickle.dumps(value)))


def parsing():
    chance = random.Random(3)
    days = "2021-03-04", "20210304", "2020-W53-7", "2020W537", "2021-W01", "2021W01", "2021-02-29", "2021-W53"
    times = "05", "05:06", "0506", "05:06:07", "050607", "05:06:07.8", "050607,123456789", "24:00", "05:06:07 "
    offsets = "", "", "Z", "+01", "-0130", "+01:30:15", "-01:30:15.000250", "+00:00", "+24:00"
    for _ in range(effort(1500)):
        day, of_day = chance.choice(days), chance.choice(times) + chance.choice(offsets)
        for kind, text in (date, day), (time, of_day), (datetime, day + chance.choice("TT -é\ud800") + of_day):
            if chance.random() < 0.4:
                place = chance.randrange(len(text))
                text = text[:place] + chance.choice(["", "", "0", ":", "-"]) + text[place + chance.randrange(2):]
            yield text, shown(kind.fromisoformat, text)


def local_time():
    changes = 1615705200, 1636264800, 1617462000, 1633188600
    for zone in ZONES:
        os.environ["TZ"] = zone
        clock.tzset()
        for stamp in (change + step for change in changes for step in range(-5400, 5401, 900)):
            yield (zone, stamp), repr((datetime.fromtimestamp(stamp + 0.0000015), date.fromtimestamp(stamp)))
            for hours, fold in (-5, 0), (-5, 1), (10.5, 0), (10.5, 1):
                naive = (datetime.utcfromtimestamp(stamp) + timedelta(hours=hours)).replace(fold=fold)
                yield (zone, repr(naive)), repr((naive.timestamp(), naive.astimezone(), naive.astimezone(timezone.utc)))
        for stamp in -1e-7, -0.9999996, 1e12, -1e12, 1e18, 1e200, 10**30, float("nan"), float("inf"), "1":
            makers = date.fromtimestamp, datetime.fromtimestamp, datetime.utcfromtimestamp
            yield (zone, repr(stamp)), [shown(make, stamp) for make in makers]


compare_with_skerry(__file__, [ends_of_years, arithmetic, conversions, parsing, local_time])
