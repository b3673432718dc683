"""Parsing, shifting, grouping and printing datetimes, as a job on a log does."""
from datetime import date, datetime, timedelta, timezone


def main() -> object:
    start = datetime(2020, 1, 1, tzinfo=timezone.utc)
    office = timezone(timedelta(hours=-5))
    totals: dict[date, float] = {}
    for index in range(40_000):
        text = (start + timedelta(minutes=37 * index)).isoformat()
        moment = datetime.fromisoformat(text).astimezone(office)
        if moment.weekday() < 5 and moment > start:
            midnight = moment.replace(hour=0, minute=0)
            day = moment.date()
            totals[day] = totals.get(day, 0) + (moment - midnight).total_seconds()
    return len(totals), sum(totals.values())
