"""Fails if a folder has too many files to take in, a page links to no file, or a lint exemption gives no reason."""
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_FILES = 45
LINK = re.compile(r"\]\(([^)#:\s]+)(?:#[^)]*)?\)")
EXEMPTION_WITHOUT_REASON = re.compile(r"NOLINT(?:NEXTLINE|BEGIN)?\b(?!\([^)]+\): \S)")


def tracked_files() -> list[Path]:
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, capture_output=True, text=True).stdout
    return [Path(name) for name in listing.split("\0") if name]


def read(file: Path) -> str:
    return (ROOT / file).read_text(encoding="utf-8")


def crowded_folders(files: list[Path]) -> Iterator[str]:
    for folder, count in Counter(file.parent for file in files).items():
        if count > MOST_FILES:
            yield f"{folder}: {count} files, where {MOST_FILES} are allowed"


def broken_links(files: list[Path]) -> Iterator[str]:
    for page in files:
        if page.suffix != ".md":
            continue
        for target in LINK.findall(read(page)):
            if not (ROOT / page.parent / target).exists():
                yield f"{page}: there is no {target}"


def bare_exemptions(files: list[Path]) -> Iterator[str]:
    for source in files:
        if source.suffix in (".cpp", ".hpp") and EXEMPTION_WITHOUT_REASON.search(read(source)):
            yield f"{source}: write an exemption as NOLINT(check): reason"


def main() -> int:
    files = tracked_files()
    faults = [*crowded_folders(files), *broken_links(files), *bare_exemptions(files)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
