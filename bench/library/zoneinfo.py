"""Moving datetimes between named time zones, before and after the last change that their files list."""
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo


def main() -> object:
    paris, new_york = ZoneInfo("Europe/Paris"), ZoneInfo("America/New_York")
    start = datetime(1990, 1, 1, tzinfo=timezone.utc)
    total = 0
    for index in range(60_000):
        there = (start + timedelta(hours=9 * index)).astimezone(paris)
        here = there.astimezone(new_york)
        total += here.hour + (here == there) + len(here.isoformat()) + bool(there.dst())
    return total
