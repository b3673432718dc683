"""Writing indented JSON, to a str and to a file."""
import io
import json


def main() -> object:
    rows = [{"id": number, "name": f"item {number}", "price": number / 4, "tags": ["new", None], "shop": {"open": True}}
            for number in range(2000)]
    total = 0
    for _ in range(20):
        total += len(json.dumps(rows, indent=2))
        total += len(json.dumps(rows, indent=2, sort_keys=True))
    for _ in range(4):
        file = io.StringIO()
        json.dump(rows, file, indent=2)
        total += file.tell()
    return total
