"""What the pickle programs write and read."""
import dataclasses
import datetime


@dataclasses.dataclass
class Parcel:
    number: int
    weight: float
    route: list[str]


def profile(number: int) -> dict[str, object]:
    return {"id": 10**9 + number, "name": f"user {number}", "city": "Zürich", "born": datetime.date(1980, 1, 1),
            "tags": ["a", "b", "c"], "score": number / 7, "active": True, "boss": None, "place": (number, -number)}


# Each with how many times it is to be handled.
VALUES: list[tuple[object, int]] = [
    (profile(0), 15_000),
    ([profile(number) for number in range(500)], 40),
    ([list(range(row, row + 20)) for row in range(500)], 150),
    ({row: dict.fromkeys(range(20)) for row in range(200)}, 150),
    ([Parcel(number, number / 3, ["here", "there"]) for number in range(500)], 40),
]
