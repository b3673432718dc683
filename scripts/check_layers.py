"""Fails if a source file includes a header from a layer above its own."""
import re
import sys
from pathlib import Path

LAYERS = ["interp", "channels", "eval/syntax", "eval/compile", "eval/object", "eval/vm", "eval/jit", "modules",
          "runtime"]
# What a layer may not use, although it lies below.
APART = {"eval/object": {"eval/compile"}}


def layer_of(path: str) -> str | None:
    path = path.replace("skerry/", "runtime/include/", 1) if path.startswith("skerry/") else path
    return next((layer for layer in LAYERS if path.startswith(layer + "/")), None)


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    faults = 0
    for own in LAYERS:
        for file in sorted((root / own).rglob("*.[ch]pp")):
            for header in re.findall(r'^#include "(.+)"', file.read_text(encoding="utf-8"), re.MULTILINE):
                used = layer_of(header)
                if used is None or LAYERS.index(used) > LAYERS.index(own) or used in APART.get(own, ()):
                    print(f"{file.relative_to(root)}: {own} may not include {header}")
                    faults += 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
