"""Parsing XML into trees, and searching them."""
from xml.etree import ElementTree


def main() -> object:
    template = '<row id="{0}"><name>n{0}</name><price>{1}</price></row>'
    rows = "".join(template.format(number, number % 97) for number in range(2000))
    total = 0
    for _ in range(30):
        table = ElementTree.fromstring(f"<table>{rows}</table>")
        total += sum(int(row.findtext("price", "0")) for row in table.iter("row"))
    return total
