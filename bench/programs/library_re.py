"""Compiling, searching and substituting."""
import re

TEXT = "On 2031-04-05, ada@example.org wrote to 10.0.0.7: 'The quick brown fox costs $12.50 (or less)'.\n" * 300
PATTERNS = [r"[\w.]+@[\w.]+", r"(\d{4})-(\d\d)-(\d\d)", r"(?:\d{1,3}\.){3}\d{1,3}", r"\b(?:fox|dog|cat)\b", r"'.*?'",
            r"(?i)QUICK\s+\w+", r"\w+"]


def main() -> object:
    total = 0
    for _ in range(40):
        re.purge()
        total += sum(len(re.findall(pattern, TEXT)) for pattern in PATTERNS)
        total += len(re.sub(r"\$(\d+)", lambda found: found[1] * 2, TEXT))
    return total
