"""Amounts, dates, markup and stored objects, as they pass in and out of programs."""
import collections
import copy
import csv
import decimal
import io
import json
import pickle
import tempfile
import types
import unicodedata
import zoneinfo
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from xml.etree import ElementTree


class Reading:
    def __init__(self, sensor: int) -> None:
        self.sensor, self.levels, self.raw = sensor, {"low": -sensor, "high": sensor << 33}, bytes(sensor % 9)


def train_decimals() -> None:
    balance, rate = decimal.Decimal("25000.00"), decimal.Decimal("3.75") / 1200
    with decimal.localcontext(prec=20):
        for month in range(4000):
            interest = round(balance * rate, 2)
            balance = max(abs(balance + interest - decimal.Decimal(f"{month % 160}.5")), -interest)
            rounded = balance.quantize(decimal.Decimal("0.1"), decimal.ROUND_HALF_UP)
            hash((f"{balance:,.2f}", str(rounded), int(balance // 7), float(interest % 3), rounded, rate == interest))


def some_zone() -> tzinfo:
    """The build does not need the system's time zones."""
    try:
        return zoneinfo.ZoneInfo("Australia/Sydney")
    except zoneinfo.ZoneInfoNotFoundError:
        return timezone.utc


def train_dates() -> None:
    zones = [timezone.utc, timezone(timedelta(hours=2)), some_zone()]
    for step in range(3000):
        day = date(2001, 3, 4) + timedelta(days=step * 7)
        moment = datetime.combine(day, time(step % 24, 30), timezone.utc).astimezone(zones[step % 3])
        parsed = datetime.fromisoformat(str(moment)).astimezone(zones[step % 2])
        naive = datetime(day.year, day.month, 1, moment.hour).replace(minute=5) - timedelta(seconds=step)
        hash((parsed.timestamp(), (parsed - moment).total_seconds(), parsed < moment, naive, naive.date().weekday(),
              moment.strftime("%d %b %H:%M"), date.fromisoformat(day.isoformat())))


def train_tables() -> None:
    file = io.StringIO()
    writer = csv.writer(file)
    for number in range(2500):
        writer.writerow([f"Station {number % 300}", number, number / 8, "wet, windy" if number % 5 else ""])
    latest: collections.OrderedDict[str, str] = collections.OrderedDict()
    for station, *_, weather in csv.reader(file.getvalue().splitlines()):
        latest[station] = weather
        latest.move_to_end(station)
        if len(latest) > 200:
            latest.popitem(last=False)
    list(latest.items())


def train_trees() -> None:
    entry = '\n <entry lang="de"><title>Straße</title><link rel="self" href="/a"/>so <b>much</b> text</entry>'
    feed = ElementTree.fromstring(f"<feed>{entry * 500}</feed>")
    for element in feed.findall("entry"):
        ElementTree.SubElement(element, "seen", by=element.get("lang", "")).text = element.findtext("title")
        element.append(ElementTree.Element("note"))
    written = ElementTree.tostring(copy.deepcopy(feed))
    for _event, element in ElementTree.iterparse(io.BytesIO(written)):
        hash(("".join(element.itertext()), len(list(element.iter("link"))), element.find("b")))


def train_pickles() -> None:
    log = [(Reading(sensor), types.SimpleNamespace(on=date.min), {sensor % 3}, [sensor * 300, 0.5, True, "ok"] * 3)
           for sensor in range(400)]
    for protocol in 2, 4, 5:
        pickle.loads(pickle.dumps(log, protocol))
        file = io.BytesIO()
        for item in log:
            pickle.dump(item, file, protocol)
        file.seek(0)
        for _ in log:
            pickle.load(file)


def train_files() -> None:
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as file:
        for number in range(3000):
            print("Größe" if number > 2000 else "size", number, file=file, end="\r\n" if number > 2500 else "\n")
        file.seek(0)
        collections.Counter(line.translate({9: " "}).encode().decode()[:2] for line in file)


def train_encodings() -> None:
    for sentence in "Un été à Genève, déjà. ", "Lunch is 12 € — “fair”. ", "Тёплый день. ", "你好，世界。", "So good 😀 ":
        for text in [sentence, sentence * 200] * 10:
            for encoding in "utf-8", "utf-16", "utf-16-be", "utf-32", "cp1252", "cp1251":
                text.encode(encoding, "ignore").decode(encoding)
            unicodedata.normalize("NFC", text.upper().lower().title().casefold())


def train_indented_json() -> None:
    rows = [{"id": number, "name": f"item {number}", "sizes": [number / 4, None, True]} for number in range(500)]
    for sorts in False, False, True:
        json.dumps(rows, indent=2, sort_keys=sorts)
    json.dump(rows, io.StringIO())
