"""Billing with decimal.Decimal: parsing, multiplying, rounding to cents and printing."""
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, Decimal


def main() -> object:
    cent, rate, tax = Decimal("0.01"), Decimal("0.0894"), Decimal("0.0675")
    total, printed = Decimal(0), 0
    for number in range(100_000):
        minutes = Decimal(f"{number % 977}.{number % 60}")
        price = (minutes * rate).quantize(cent, ROUND_HALF_EVEN)
        price += (price * tax).quantize(cent, ROUND_DOWN)
        total += price / 3 if price > 50 else price
        printed += len(str(price))
    return total, printed
