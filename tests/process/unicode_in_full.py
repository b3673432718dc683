"""unicodedata, `\\N{...}` and the methods of str agree with the reference for every code point."""
import random
import unicodedata
import zlib
from itertools import repeat

from checks import effort
from comparison import compare_with_skerry, outcome

BLOCK = 0x800
FORMS = "NFC", "NFD", "NFKC", "NFKD"
PROPERTIES = "category bidirectional combining east_asian_width mirrored decomposition".split()
OPTIONAL_PROPERTIES = "name numeric digit decimal".split()
METHODS = """isalpha isalnum isdecimal isdigit isnumeric islower isupper istitle isspace isprintable isidentifier
    lower upper title casefold swapcase capitalize""".split()
DATABASE = "/usr/share/unicode/"


def blocks():
    """All of Unicode. With less than the usual effort, only some of the blocks above the first two planes."""
    step = max(100 // effort(100), 1)
    starts = [*range(0, 0x20000, BLOCK), *range(0x20000, 0x110000, BLOCK * step)]
    for start in starts:
        yield hex(start), list(map(chr, range(start, start + BLOCK)))


def digest(answers):
    """There are too many answers to keep."""
    return zlib.crc32(repr(list(answers)).encode())


def properties():
    for start, characters in blocks():
        for name in PROPERTIES:
            yield (name, start), digest(map(getattr(unicodedata, name), characters))
        for name in OPTIONAL_PROPERTIES:
            yield (name, start), digest(map(getattr(unicodedata, name), characters, repeat(None)))
        for form in FORMS:
            yield (form, start), digest(map(unicodedata.normalize, repeat(form), characters))
            yield ("is", form, start), digest(map(unicodedata.is_normalized, repeat(form), characters))


def methods():
    for start, characters in blocks():
        for name in METHODS:
            yield (name, start), digest(map(getattr(str, name), characters))
        yield ("in a name", start), digest(map(str.isidentifier, map("a".__add__, characters)))
        yield ("before a sigma", start), digest([("Σ a".join(characters) + "Σ ".join(characters)).lower()])
        yield ("line breaks", start), digest("a".join(characters).splitlines())


def names():
    for start, characters in blocks():
        known = list(filter(None, map(unicodedata.name, characters, repeat(None))))
        yield ("lookup", start), "".join(map(unicodedata.lookup, known))
        yield ("escape", start), eval('"' + "".join(map("\\N{{{}}}".format, known)) + '"')


def column_of(file, index):
    with open(DATABASE + file, encoding="utf-8") as lines:
        return [line.split(";")[index] for line in lines if line.strip() and not line.startswith("#")]


def other_names():
    odd = ["", " SPACE", "SPACE\0", "latin small letter a", "hangul syllable ga", "HANGUL SYLLABLE ga",
           "HANGUL SYLLABLE GANI", "HANGUL SYLLABLE GAGA", "CJK UNIFIED IDEOGRAPH-04E00", "CJK UNIFIED IDEOGRAPH-4e00",
           "CJK UNIFIED IDEOGRAPH-F900", "CJK UNIFIED IDEOGRAPH- 4E00", "cjk unified ideograph-4E00", "é", "x" * 300,
           "cjk compatibility ideograph-f900", "variation selector-17", "VARIATION SELECTOR-017", "line feed",
           "HANGUL SYLLABLE "]
    for name in odd + column_of("NameAliases.txt", 1) + column_of("NamedSequences.txt", 0):
        yield name, outcome(unicodedata.lookup, name)
        yield name, outcome(unicodedata.ucd_3_2_0.lookup, name)
        yield name, outcome(("\\N{" + name + "}").encode().decode, "unicode_escape")


def normalized_texts():
    """Long enough to be normalized in pieces."""
    chance = random.Random(1)
    alphabet = "aeoA\u0301\u0323\u0328\u0344\u1100\u1161\u11a8\uac00\u314f"
    alphabet += "\u09c7\u09be\u0f73\uff76\uff9e\ufdfa\u212b\ud800"
    for length in [*range(1, 12)] * 20 + [30000] * 4:
        text = "".join(chance.choices(alphabet, k=length))
        for form in FORMS:
            yield (form, text[:12]), unicodedata.normalize(form, text)


def version_3_2():
    old = unicodedata.ucd_3_2_0
    characters = list(map(chr, range(0x3400)))
    yield "assigned", [old.category(character) != "Cn" for character in characters]
    yield "names", list(map(old.name, characters, repeat(None)))
    yield "NFKC", list(map(old.normalize, repeat("NFKC"), characters))
    for host in "bücher.example", "ǅ.example", "\u2150.example", "\U0001f600.example", "ﬁ.example":
        yield host, outcome(host.encode, "idna")


compare_with_skerry(__file__, [properties, methods, names, other_names, normalized_texts, version_3_2])
