"""Making, comparing and converting dataclasses."""
import dataclasses


@dataclasses.dataclass(frozen=True, order=True)
class Item:
    price: int
    name: str = "thing"


@dataclasses.dataclass
class Order:
    number: int
    items: list[Item] = dataclasses.field(default_factory=list)


def main() -> object:
    total = 0
    for number in range(8000):
        order = Order(number, sorted(Item(price=(number * n) % 17) for n in range(5)))
        total += len(set(order.items)) + len(repr(dataclasses.replace(order, number=0)))
        total += len(dataclasses.asdict(order)["items"])
    return total
