"""Building, copying and writing XML trees, and reading them back as a stream."""
import copy
import io
from xml.etree import ElementTree


def build() -> ElementTree.Element:
    catalogue = ElementTree.Element("catalogue")
    for number in range(1000):
        book = ElementTree.SubElement(catalogue, "book", id=str(number))
        ElementTree.SubElement(book, "title", {"lang": "en"}).text = f"Volume {number} & more"
        ElementTree.SubElement(book, "{urn:shop}price").text = str(number % 97)
    return catalogue


def main() -> object:
    total = 0
    for _ in range(12):
        catalogue = copy.deepcopy(build())
        total += len(catalogue.findall("book/title[@lang='en']")) + len("".join(catalogue.itertext()))
        for _event, element in ElementTree.iterparse(io.BytesIO(ElementTree.tostring(catalogue))):
            total += len(element.get("id", ""))
            element.clear()
    return total
