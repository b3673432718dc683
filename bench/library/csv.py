"""Writing and reading CSV, as lists and as dicts."""
import csv
import io


def main() -> object:
    rows = [[number, f"item {number}", number / 4, 'a "quoted", field'] for number in range(5000)]
    total = 0
    for _ in range(10):
        file = io.StringIO(newline="")
        csv.writer(file).writerows(rows)
        file.seek(0)
        total += sum(len(row[3]) for row in csv.reader(file))
        file.seek(0)
        total += sum(int(row["id"]) for row in csv.DictReader(file, ["id", "name", "price", "note"]))
    return total
