"""Pure Python from the standard library: difflib, textwrap, configparser and an HTML parser."""
import configparser
import difflib
import textwrap
from html.parser import HTMLParser

WORDS = "the tide turns and each skerry shows its weed to gulls that wheel above a grey and patient sea".split()


class TagCounter(HTMLParser):
    count = 0

    def handle_starttag(self, tag: str, attrs: "list[tuple[str, str | None]]") -> None:
        self.count += 1 + len(attrs)


def main() -> object:
    text = " ".join(WORDS[n * n % 101 % len(WORDS)] for n in range(6000))
    before = textwrap.wrap(text, 60)
    after = [line.replace("tide", "wind") for line in before]
    changes = sum(line[0] == "?" for line in difflib.ndiff(before[:120], after[:120]))
    tables = "".join(f'[t{n}]\nname = "{line}"\nsizes = [{n}, 2.5, true]\n' for n, line in enumerate(before * 4))
    settings = configparser.ConfigParser()
    settings.read_string(tables)
    counter = TagCounter()
    counter.feed("".join(f'<p class="c{n}"><a href="/{n}">{line}</a></p>' for n, line in enumerate(before * 8)))
    return changes, len(settings), counter.count
