"""Skerry writes the very bytes of the reference's pickles, and reads the same times from time zones."""
import io
import pickle
import random
import struct
import zlib
from datetime import datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo, available_timezones

from checks import effort
from comparison import compare_with_skerry, outcome


class Outer:
    class Inner:
        class Innermost:
            pass


class Writes(list):
    def write(self, data):
        self.append((len(data), zlib.crc32(data)))


def pickles():
    instance = Outer.Inner.Innermost()
    instance.itself = instance
    edges = [sign * 2**bits + step for bits in (0, 8, 16, 31, 39, 47, 50, 64) for sign in (1, -1) for step in (-1, 0)]
    values = [edges, [None, True, 1.5, float("inf"), ...], "é\n\\", "x" * 255, "y" * 256, [[]], {1: 2}, {}, instance,
              list(range(1001)), dict.fromkeys(range(1001)), [(number,) for number in range(300)] * 2,
              [number / 3 for number in range(9000)], ["a", "z" * 70_000, "b"]]
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        for index, value in enumerate(values):
            yield (protocol, index), pickle.dumps(value, protocol)
            if protocol >= 4:
                writes = Writes()
                pickle.dump(value, writes, protocol)
                yield (protocol, index, "to a file"), list(writes)


def readings(zone, moment):
    """What the zone makes of a time in UTC, and of the same figures on its own clock."""
    local = moment.replace(tzinfo=timezone.utc).astimezone(zone)
    clocks = [moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1)]
    return [(each.isoformat(), each.fold, each.tzname(), each.dst().total_seconds()) for each in (local, *clocks)]


def survey_year(zone, year):
    """Goes by days, and by half hours round each change."""
    days = [datetime(year, 1, 1) + timedelta(count) for count in range(365)]
    changes = [day for day, after in zip(days, days[1:]) if zone.utcoffset(day) != zone.utcoffset(after)]
    moments = [day + timedelta(minutes=30 * step) for day in changes for step in range(-28, 76)]
    return [readings(zone, moment) for moment in days[::60] + moments]


def named_zones():
    chance = random.Random(1)
    everywhere = sorted(available_timezones())
    unusual = ["Europe/Dublin", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca", "America/Nuuk", "UTC"]
    for key in unusual + chance.sample(everywhere, min(effort(4), len(everywhere))):
        zone = ZoneInfo(key)
        yield key, (repr(zone), str(zone), time(tzinfo=zone).tzname(), zone is ZoneInfo(key))
        for year in 1800, chance.randrange(1880, 2030), 2011, chance.randrange(2040, 9000):
            yield (key, year), survey_year(zone, year)


def zone_with_rule(rule):
    header = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 0, 0)
    return ZoneInfo.from_file(io.BytesIO(header * 2 + b"\n" + rule.encode() + b"\n"))


def rules():
    for rule in "<+0330>-3:30", "AAA3BBB,J60/12,300", "AAA-1BBB0,M10.5.0,M3.5.0/1", "AAA4BBB,M3.2.0/-1,M11.1.6/25":
        yield rule, survey_year(zone_with_rule(rule), 2024)
    for rule in "", "+1", "AAA4BBB", "AAA25", "AAA4BBB,M13.1.1,J1", "AAA4BBB,J0,J1", "AAA4BBB,J1,J2x", "<AAA4":
        yield rule, outcome(zone_with_rule, rule)
    for key in "Nowhere/At_All", "../etc", "/UTC", "zone.tab":
        yield key, outcome(ZoneInfo, key)
    yield "from a file", outcome(pickle.dumps, zone_with_rule("UTC0"))


compare_with_skerry(__file__, [pickles, named_zones, rules])
