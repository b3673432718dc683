"""The commonest words in some files, counted on all cores. usage: word_count.py FILE..."""
import re
import sys
from collections import Counter

import csp


def count_words(path: str) -> Counter[str]:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return Counter(word for line in file for word in re.findall(r"\w+", line.lower()))


total: Counter[str] = Counter()
for counts in csp.pmap(count_words, sys.argv[1:] or [__file__]):
    total.update(counts)
for word, count in total.most_common(10):
    print(f"{count:8} {word}")
