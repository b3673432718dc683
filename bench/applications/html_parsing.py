"""html5lib builds the tree of a page."""
from importlib import import_module

from ._texts import digest, phrase, words

html5lib = import_module("html5lib")


def page() -> str:
    source = words()
    parts = [f'<div class="{next(source)}" id=n{number}><p>{phrase(source, 9)} &amp; <a href="/{next(source)}">'
             f"{phrase(source, 2)}</a><ul><li>{phrase(source, 3)}<li><b>{next(source)}</b></ul></div>\n"
             for number in range(400)]
    return "<!DOCTYPE html><title>Tides</title>" + "".join(parts)


def main() -> object:
    text = page()
    trees = [html5lib.parse(text) for _ in range(5)]
    return digest("".join(trees[-1].itertext()))
