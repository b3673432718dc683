"""Generates loops that are well enough behaved to be compiled, upsets them as they run, and compares what they print
with what the reference Python prints. Types change, ints outgrow their words, and globals, functions and classes are
replaced. Finalizers write to the same record as everything else, so one that runs late or early shows."""
import random
import re
import subprocess
import sys

from checks import effort, run_tests
from launch import skerry

PREAMBLE = """
import array, collections, math, sys, zlib

MASK = 2**64 - 1
record = []
def note(value):
    record.append(value if type(value) in (int, float, str, bool) else ascii(value))
    return value

def note_error(error):
    # CPython 3.11.2 may put an unbound variable on the line before.
    note(type(error).__name__ + ("" if type(error) is UnboundLocalError else str(error.__traceback__.tb_lineno)))

class Noisy:
    def __init__(self, tag): self.tag = tag
    def __repr__(self): return f"Noisy({self.tag})"
    def __del__(self): record.append(f"del {self.tag}")

def add(x, y=1): return x + y
def pair(x, y): return y, x
def clamp(x):
    if x > 1000: return 1000
    return -1000 if x < -1000 else x
def total(items):
    sum = 0
    for item in items: sum += item
    return sum
def depth(n): return 0 if n <= 0 else 1 + depth(n - 1)
def count(n):
    while n > 0:
        n -= 1
        yield n
def peek(name): return sys._getframe(1).f_locals.get(name)
def tame(x): return x if -10**30 < x < 10**30 else 5

def fresh():
    global Point, Other, Slotted, twice, scale, shared
    class Point:
        kind = 3
        def __init__(self, x, y=0): self.x = x; self.y = y
        def __repr__(self): return f"Point({self.x!r}, {self.y!r})"
        def __add__(self, other): return Point(self.x + other.x, self.y + other.y)
        def __mul__(self, factor): return Point(self.x * factor, self.y) if factor != 13 else NotImplemented
        def __getitem__(self, index): return self.y if index & 1 else self.x
        def norm(self): return abs(self.x) + abs(self.y)
        def move(self, step=1): self.x = clamp(self.x + step); return self
        @property
        def both(self): return self.x - self.y
        @classmethod
        def of(cls, x): return cls(x, cls.kind)
    class Other(Point):
        def __init__(self, x, y=0): self.y = y; self.x = x
        def norm(self): return super().norm() + 7
    class Slotted(Point):
        __slots__ = "x", "y"
    def twice(x): return x * 2
    scale, shared = 3, 0
    globals().pop("len", None)
"""
# I is an int, N one of 64 bits, F a float, S a str, P a point and T a test. i, f, s and p are variables of those, and B
# is a block.
GRAMMAR = {
    "I": ["(I + I)", "(I - I)", "(I * I)", "(I // I)", "(I % I)", "(I % 7)", "(I // 10)", "(I // 8)", "(I & I)",
          "(I | I)", "(I ^ I)", "(I << (I & 31))", "(I >> (I & 7))", "(I ** 2)", "(-I)", "(~I)", "(I + T)", "abs(I)",
          "((I * 6364136223846793005 + 1) & 0xffffffff)", "(I * 1103515245 % 2147483647)", "min(I, I)", "max(I, I)",
          "row[I % 4]", "row[I % 8 - 4]", "row[I & 7]", "(I, I)[I & 1]", "table.get(I & 7, I)", "table[I & 3]",
          "table.get((I & 1, S), 0)", "octets[I & 3]", "len(S)", "len(row)", "ord(S[0])", "int(F)", "math.floor(F)",
          "add(I)", "add(y=I, x=I)", "clamp(I)", "twice(I)", "total(row)", "depth(I & 3)", "total(count(I & 3))",
          "P.x", "P.y", "P.kind", "Point.kind", "P.both", "P.norm()", "P[I]", "(I if T else I)", "(I or I)", "note(I)",
          "sum([v + i for v in row if v & 1])", "sum(v * i for v in row)", "(lambda: i + I)()", "peek('a')",
          "(N & 255)", "(N % 1009)", "(N >> 40)", "table[I & 1, S]", "S.find(S)", "(I).bit_length()", "queue[0].tag"],
    "F": ["(F + F)", "(F - I)", "(F * F)", "(I * F)", "(F / F)", "(I / I)", "(F ** 2)", "(abs(F) ** 0.5)", "(-F)",
          "(F % 3.5)", "math.sqrt(F)", "math.sin(F)", "float(I)", "min(F, F)", "max(F, F)", "add(F, F)", "clamp(F)",
          "(F if T else I)", "reals[I & 3]"],
    "N": ["((N * 0x100000001b3 + I) & MASK)", "(N << 13 & MASK)", "(N >> 7)", "(N ^ N)", "(N | I)", "((N - N) & h)",
          "((N + N) & 0xffffffffffffffff)", "(N * N & 0xffffffff)", "(N % (N | 1))", "(N // 3)", "(N if T else N)",
          "add(N, 0)", "(N << (I & 63) & N)"],
    "S": ["chr(I & 511)", "S.upper()", "S.strip(S)",
          "(S + S)[:5]", "S[I % 3:]", "'abc'[I % 3]", "(S if T else S)", "str(I & 3)"],
    "P": ["Point(I, I)", "Point(I)", "Other(I, I)", "Slotted(I)", "(P + P)", "(P * (I & 15))", "P.move()",
          "Point.of(I)", "(P if T else P)", "points[I % 3]"],
    "T": ["(I < I)", "(I == I)", "(I >= F)", "(F <= F)", "(F != F)", "(F == F)", "(S == S)", "(S < S)", "(not I)",
          "(T and T)", "(T or T)", "(T & T)", "(I in row)", "(I in table)", "(S in 'abc')", "((I, S) in seen)",
          "(P is P)", "(not held)", "isinstance(P, Other)", "(I < I < I)", "((I, I) == (I, I))", "(not F)", "(not S)"],
}
LEAVES = {
    "I": ["i"] * 8 + ["n", "n", "scale", "shared", "0", "1", "(-1)", "3", "255", "(2**50 - 1)", "(-2**50)"],
    "F": ["f"] * 4 + ["0.5", "(-2.0)", "0.0", "1e300"],
    "N": ["h", "h", "0xcbf29ce484222325", "n"],
    "S": ["s", "s", "'a'", "'bc'"],
    "P": ["p"],
    "T": ["(n & 1 == 0)", "(n % 5 == 0)", "(n > 20)", "(i < i)"],
}
VARIABLES = {"i": "abc", "f": "xy", "s": "st", "p": "pq"}
STATEMENTS = ["i = I % 1009"] * 3 + [
    "i = tame(I)", "i += I & 15", "f = F", "f = clamp(F)", "s = S", "p = P.move(0)", "a, b = pair(i, i)", "p, q = q, p",
    "p.x = I % 100", "p.y += 1", "row[I & 3] = I % 50", "row.append(I & 7); row.pop()", "table[I & 7] = I & 255",
    "table[I & 1, S] = n", "seen.add((I & 3, S))", "octets[I & 3] = I & 511", "shared = I & 63", "note(T)", "note(F)",
    "held = Noisy(n)", "held = None", "Noisy(I & 3)", "p.extra = Noisy(n)", "table['held'] = Noisy(n)",
    "points[I % 3] = P.move(0)", "queue.append(Noisy(n))", "queue.popleft()", "reals[I & 3] = F",
    "row.insert(I & 3, n); row.pop(I & 1)",
    "octets.append(I & 255); octets[-1] += 0; del octets[0]", "row.reverse()", "h = N", "h ^= N", "note(N)",
    "a, c = divmod(I, I)",
    "if T: continue", "if T: yield i",
]
COMPOUNDS = [
    "if T:B", "if T:B\nelse:B", "for c in range(I & 3):B", "for c in range(3, I & 1, -1):B", "for b in tuple(row):B",
    "for a, b in enumerate(row):B", "for a, c in zip(row, range(3)):B", "for t in S:B",
    "for c, t in enumerate(S):B", "for c in count(2):B",
    "for a, b in {1: 2, 3: 4}.items():B", "for c in row:\n    if T: break\nelse:B", "try:B\nfinally:\n    note(i)",
    "try:B\nexcept ArithmeticError: note('caught')", "k = 3\nwhile (k := k - 1) > 0:B",
]
UPSETS = [
    "i = 2.5", "i = True", "i = 2**62", "i = -2**70", "f = 3", "f = math.nan", "f = math.inf", "s = 'é€'",
    "scale = 2**49", "scale = 0.5",
    "globals()['len'] = lambda item: 2", "globals()[f'name{n}'] = 1", "twice = clamp", "row[1] = 1.5",
    "twice.__code__ = clamp.__code__", "Point.norm = lambda self: -1", "Point.kind = 9", "Point.x = 4",
    "p.__class__ = Other", "vars(p)", "p.norm = lambda: 5", "del p.y", "p = Slotted(1)", "row = tuple(row)",
    "Point.move.__defaults__ = (5,)", "Point.__init__ = Other.__init__", "Point.__bool__ = lambda self: False",
    "table.clear()", "del c", "held = Point(1)", "Point.both = property(lambda self: 11)", "row.clear()",
    "h = -h", "h = 2**64", "h = 7",
]


def indented(text):
    return text.replace("\n", "\n    ")


def expand(chance, template, depth):
    def replacement(match):
        letter = match[0]
        if letter in VARIABLES:
            return chance.choice(VARIABLES[letter])
        if letter == "B":
            return indented(block(chance, depth - 1))
        is_leaf = depth <= 0 or chance.random() < 0.45
        return expand(chance, chance.choice((LEAVES if is_leaf else GRAMMAR)[letter]), depth - 1)

    return re.sub(r"(?<![\w'.])[IFSNPTBifsp](?![\w'])", replacement, template)


def block(chance, depth):
    text = ""
    for _ in range(chance.randint(1, 3)):
        is_compound = depth > 0 and chance.random() < 0.35
        template = chance.choice(COMPOUNDS if is_compound else STATEMENTS)
        text += "\n" + expand(chance, template, depth if is_compound else 3)
    return text


def generate(seed, rounds):
    chance = random.Random(seed)
    upsets = "".join(f"\nif n == {chance.randrange(rounds // 2, rounds)}: {expand(chance, chance.choice(UPSETS), 0)}"
                     for _ in range(chance.randint(0, 3)))
    body = upsets + block(chance, 2) + block(chance, 1)
    # CPython 3.11.2 stores in the wrong order when one variable is a target twice.
    body = body.replace("q, q = ", "p, q = ")
    is_generator = chance.random() < 0.3
    if not is_generator:
        body = body.replace("yield i", "note(i)").replace("yield ", "note(0), ")
    return f"""
def program():
    global scale, shared, twice
    a, b, c, x, y, s, t, held, h = 1, 2, 3, 0.5, 1.5, "ab", "c", None, 2**63 + 5
    p, q, points = Point(1, 2), Point(3, 4), [Point(5), Other(6), Point(7)]
    row, table, seen, octets = [1, 2, 3, 4], dict(enumerate([5, 6, 7, 8])), set(), bytearray(4)
    queue, reals = collections.deque(maxlen=2), array.array("d", row)
    for n in range({rounds}):
        try:{indented(indented(indented(body)))}
        except Exception as error:
            note_error(error)
    note((a, b, h, x, y, s, t, row, sorted(seen), list(octets)))
    held = p = q = points = table = None
    while queue: queue.pop()
    {"yield" if is_generator else "return ()"}
fresh()
for item in program(): note(item)
print("seed", {seed}, list.__len__(record), zlib.crc32(ascii(record).encode()))
record.clear()
"""


def compare(seeds, rounds, *settings):
    source = PREAMBLE + "".join(generate(seed, rounds) for seed in seeds)
    expected = subprocess.run([sys.executable, "-W", "ignore", "-"], input=source, stdout=subprocess.PIPE, text=True,
                              check=True).stdout.splitlines()
    for flags in settings:
        actual = skerry("--jit", "on", *flags, "-", input=source).stdout.splitlines()
        for seed, ours, theirs in zip(seeds, actual, expected, strict=True):
            assert ours == theirs, f"with {flags}: {ours}, not {theirs}\n{generate(seed, rounds)}"


def test_compiled_at_once():
    for first in range(0, effort(100), 100):
        compare(range(first, first + 100), 40, ["-X", "jit_stress"], ["-X", f"jit_stress={first + 1}"])


def test_compiled_when_hot():
    for first in range(0, effort(5), 5):
        compare(range(first, first + 5), 22_000, [])


if __name__ == "__main__":
    run_tests(globals())
