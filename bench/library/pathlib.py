"""Joining and taking apart paths, and listing, matching and examining files."""
import tempfile
from pathlib import Path


def survey(root: Path) -> int:
    total = sum(path.stat().st_size for folder in root.iterdir() for path in folder.iterdir())
    for path in root.glob("*/*.py"):
        total += len(path.relative_to(root).with_suffix(".pyc").parts) + len((path.parent / "cache" / path.stem).name)
    return total + sum(path.is_file() for path in root.rglob("*.txt"))


def main() -> object:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for number in range(200):
            path = root / f"part{number % 10}" / f"file{number}.{'py' if number % 3 else 'txt'}"
            path.parent.mkdir(exist_ok=True)
            path.write_text("x" * number, encoding="ascii")
        return sum(survey(root) for _ in range(30))
