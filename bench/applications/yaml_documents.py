"""PyYAML writes records and reads them back."""
from importlib import import_module

from ._texts import digest, orders

yaml = import_module("yaml")


def main() -> object:
    data = orders(100)
    for _ in range(4):
        text = yaml.safe_dump(data)
        data = yaml.safe_load(text)
    return digest(text)
