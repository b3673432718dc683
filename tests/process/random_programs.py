"""Generates random programs, and compares what they print with what the reference Python prints."""
import difflib
import random
import re
import subprocess
import sys

from checks import effort, run_tests
from launch import skerry

PREAMBLE = """
import warnings
warnings.simplefilter("ignore")

class Box:
    def __init__(self, value): self.value = value
    def __repr__(self): return f"Box({self.value!r})"
    def __enter__(self): return self.value
    def __exit__(self, kind, *rest): print("exit", kind); return kind is TypeError

def note(value):
    print("note", ascii(value)[:200])
    return value

def small(value):
    return value if len(repr(value)) < 300 else 3

def few(value):
    return value % 5 - 1 if isinstance(value, int) else 2
"""
NUMBERS = [
    "0", "1", "-1", "2", "7", "True", "2**31", "2**47 - 1", "-2**47", "2**48", "2**53 + 1", "2**63", "-2**63",
    "2**64 - 1", "2**127", "-2**127", "10**40", "0.5", "-0.0", "3.0", "1e308", "-2.5e-7"
]
OTHERS = [
    "None", "''", "'ab'", "'é€ x'", "b'a b'", "[]", "[3, 1, 2]", "(1, 2)", "{1: 2}", "range(4)", "[[1], (2, 3)]", "2j"
]
# E is an expression, V a variable, O an operator and C a comparison. B is a block, and L the body of a loop.
# No statement swaps into one variable twice, which CPython 3.11.2 gets wrong.
EXPRESSIONS = ["(E O E)"] * 8 + ["(E C E)"] * 3 + [
    "(+E * +E)", "(E * few(E))", "(E ** few(E))", "(E << few(E))", "(E C E C E)", "(-E)", "(~E)", "(not E)",
    "(E and E)", "(E or E)", "(E if E else E)", "note(E)", "(V := small(E))", "[E, E]", "(E, E)", "[*E, E]", "{E: E}",
    "E[E]", "E[E:E]", "E[::E]", "abs(E)", "int(E)", "float(E)", "str(E)", "len(E)", "round(E, few(E))", "divmod(E, E)",
    "min(E, E)", "sorted([E, E])", "sum([E, E])", "Box(E).value", "format(E, '>+9,.3f')", "f'{V!r:^7}{V}'",
    "(lambda x, y=E: (x, y, V))(E)", "[x O V for x in (1, 2.5) if x C V]", "list(x O V for x in range(3))",
    "(E is None)", "(E in [E, E])", "(lambda *x, **y: (x, y))(*E, k=E)"
]
STATEMENTS = ["V = small(E)"] * 3 + ["note(E)"] * 2 + [
    "V O= E; V = small(V)", "a, b = V, V", "d, c = V, V", "V, *V = small(E), small(E), 1", "V = V = small(E)", "del V",
    "box.value O= small(E)", "row[few(E)] = small(E)", "row[E:E] = [1]", "raise KeyError(E)", "assert E",
    "if E: return small(E)", "yield small(E)"
]
COMPOUNDS = [
    "if E:B\nelse:B", "for V in E, 1:L\nelse:B", "for _ in range(3):L", "with Box(small(E)) as V:B", "try:B\nfinally:B",
    "try:B\nexcept (TypeError, KeyError) as error:B\nelse:B",
    "match small(E):\n case 0 | None: note(0)\n case [V, *_] if E: note(1)\n case int(V): note(2)",
    "def inner():\n    nonlocal a\n    a = small(E)\ninner()"
]


def expand(chance, template, depth, in_loop=False):
    def replacement(letter):
        if letter == "E":
            if depth > 0 and chance.random() < 0.6:
                return expand(chance, chance.choice(EXPRESSIONS), depth - 1)
            return f"({chance.choice(chance.choice([NUMBERS, NUMBERS, OTHERS, 'abcd', 'abcd', 'abcd']))})"
        if letter in "BL":
            return block(chance, depth - 1, in_loop or letter == "L").replace("\n", "\n    ")
        return chance.choice({
            "V": "abcd",
            "O": ["+", "+", "-", "/", "//", "%", "&", "|", "^", ">>"],
            "C": ["<", "<=", "==", "!=", ">", ">="]
        }[letter])

    return re.sub(r"(?<![A-Za-z])[EVOCBL](?![A-Za-z])", lambda match: replacement(match[0]), template)


def block(chance, depth, in_loop):
    text = ""
    for _ in range(chance.randint(1, 4)):
        is_compound = depth > 0 and chance.random() < 0.4
        template = chance.choice(COMPOUNDS if is_compound else STATEMENTS + ["if E: break", "if E: continue"] * in_loop)
        statement = expand(chance, template, depth if is_compound else 2, in_loop)
        if chance.random() < 0.8:
            statement = "try:\n    " + statement.replace("\n",
                                                         "\n    ") + "\nexcept Exception as error: print(type(error))"
        text += "\n" + statement
    return text


def generate(seed):
    chance = random.Random(seed)
    body = block(chance, 3, False) + block(chance, 2, False)
    numbers, mixed = (", ".join(chance.choices(values, k=4)) for values in (NUMBERS, NUMBERS + OTHERS))
    return f"""
def program(a, b, c, d):
    box, row = Box(1), [1, 2, 3]{body.replace(chr(10), chr(10) + "    ")}
    yield a, b, c, d, box, row
print("seed", {seed})
for arguments in (1, 2, 3, 4), ({numbers}), ({mixed}):
    try:
        for item in program(*arguments):
            note(item)
    except Exception as error:
        print(type(error))
"""


def test_the_output_agrees():
    for first in range(0, effort(600), 100):
        source = PREAMBLE + "".join(map(generate, range(first, first + 100)))
        expected = subprocess.run([sys.executable, "-W", "ignore", "-"], input=source, stdout=subprocess.PIPE,
                                  text=True, check=True).stdout
        for ours, theirs in zip(
                skerry("--memory-limit", 1 << 30, "-", input=source).stdout.split("seed "), expected.split("seed "),
                strict=True):
            assert ours == theirs, "\n".join(
                [generate(int(theirs.split()[0])), *difflib.unified_diff(theirs.splitlines(), ours.splitlines())])


run_tests(globals())
