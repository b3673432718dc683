"""Docutils turns a document with sections, lists and inline markup into HTML."""
from importlib import import_module

from ._texts import digest, phrase, words

core = import_module("docutils.core")


def document() -> str:
    source = words()
    sections = []
    for number in range(60):
        title = f"{phrase(source, 3)} {number}"
        items = "".join(f"- {phrase(source, 6)} ``{next(source)}``\n" for _ in range(4))
        paragraph = f"{phrase(source, 12)} *{phrase(source, 2)}*\n{phrase(source, 10)} **{next(source)}**."
        sections.append(f"{title}\n{'=' * len(title)}\n\n{paragraph}\n\n{items}\n:{next(source)}: {next(source)}\n")
    return "\n".join(sections)


def main() -> object:
    text = document()
    # The writers of HTML read a template from where the package would have been installed.
    settings = {"_disable_config": True, "output_encoding": "unicode"}
    pages = [core.publish_string(text, writer_name="pseudoxml", settings_overrides=settings) for _ in range(4)]
    return digest(pages[-1])
