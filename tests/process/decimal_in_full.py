"""`decimal` agrees with the reference on random operations, in their results and their flags."""
import _pydecimal
import decimal
import operator
import random
import sys
from fractions import Fraction

from checks import effort
from comparison import compare_with_skerry, outcome

ROUNDINGS = sorted(name for name in dir(decimal) if name.startswith("ROUND_"))
# Round the sizes at which a coefficient leaves one word, and two.
LENGTHS = 1, 1, 2, 3, 5, 9, 18, 19, 20, 27, 28, 29, 36, 37, 38, 39, 40, 77
SPECIALS = "Inf -Inf NaN -NaN123 sNaN sNaN45678901234 0 -0 0E+40 0E-40 1 -1 1.000 10 0.5".split()
UNARY = """abs minus plus normalize logb next_minus next_plus to_integral_exact to_integral_value sqrt number_class
    to_eng_string to_sci_string is_normal is_subnormal create_decimal""".split()
BINARY = """add subtract multiply divide divide_int divmod remainder remainder_near quantize compare compare_signal
    compare_total compare_total_mag max min max_mag min_mag next_toward same_quantum copy_sign""".split()


def numeral(chance, spread=45):
    if chance.random() < 0.08:
        return chance.choice(SPECIALS)
    alphabet = chance.choice(["0123456789", "0123456789", "9", "09", "0005", "01"])
    digits = chance.choice("1459") + "".join(chance.choices(alphabet, k=chance.choice(LENGTHS) - 1))
    exponent = chance.choice([0, -2, -len(digits), 1 - len(digits), chance.randint(-spread, spread)])
    return f"{chance.choice('+-')}{digits}E{exponent}"


def settings(chance):
    """The arguments of Context."""
    precision = chance.choice(LENGTHS)
    limit = chance.choice([precision, precision + 20, 999999, 999999])
    return precision, chance.choice(ROUNDINGS), -limit, limit, chance.randint(0, 1), chance.choice([0, 0, 1])


def ask(arguments, name, *operands, module=decimal):
    context = module.Context(*arguments, flags=[], traps=[])
    result = getattr(context, name)(*map(module.Decimal, operands))
    flags = sorted(signal.__name__ for signal, is_set in context.flags.items() if is_set)
    return f"{name}{operands}{arguments}", (str(result), flags)


def arithmetic():
    chance = random.Random(1)
    for _ in range(effort(300)):
        for name in UNARY:
            yield ask(settings(chance), name, numeral(chance))
        for name in BINARY:
            yield ask(settings(chance), name, numeral(chance), numeral(chance))
        yield ask(settings(chance), "fma", numeral(chance), numeral(chance), numeral(chance))


def digit_operations():
    chance = random.Random(2)
    for _ in range(effort(200)):
        for name in "shift", "rotate", "scaleb":
            yield ask(settings(chance), name, numeral(chance), chance.randint(-30, 30))
        bits = [f"{chance.getrandbits(chance.choice(LENGTHS)):b}" for _ in range(2)]
        for name in "logical_and", "logical_or", "logical_xor":
            yield ask(settings(chance), name, *bits)
        yield ask(settings(chance), "logical_invert", bits[0])


def transcendentals():
    chance = random.Random(3)
    # CPython's C module does not always round a power correctly. Its Python module does.
    exact = decimal if sys.implementation.name == "skerry" else _pydecimal
    for _ in range(effort(200)):
        for name in "exp", "ln", "log10":
            yield ask(settings(chance), name, numeral(chance).lstrip("-" if name != "exp" else ""))
        base = chance.choice([numeral(chance), str(chance.randint(2, 40) ** 4), "0.0625", "1.05", "2.50"])
        for exponent in numeral(chance), chance.randint(-40, 400), chance.choice(["0.5", "-0.25", "1.5", "0.2"]):
            yield ask(settings(chance), "power", base, exponent, module=exact)
        yield ask(settings(chance), "power", *(chance.randint(-9, 10 ** chance.randint(1, 25)) for _ in range(3)))


def conversions():
    chance = random.Random(4)
    converters = int, float, round, repr, decimal.Decimal.as_integer_ratio, lambda number: tuple(number.as_tuple())
    for _ in range(effort(400)):
        text = numeral(chance)
        number = decimal.Decimal(text)
        yield text, [repr(outcome(convert, number)) for convert in converters]
        yield text, number.is_nan() or hash(number)
        real = chance.uniform(-1, 1) * 10.0 ** chance.randint(-30, 30)
        yield real, str(decimal.Decimal(real))
        for other in real, int(real), Fraction(real) / 3, complex(real), decimal.Decimal(numeral(chance)):
            yield (text, repr(other)), [outcome(test, number, other) for test in (operator.eq, operator.lt)]


def texts():
    chance = random.Random(5)
    pieces = "1", "20", "0", ".", ".", "e", "E-", "+", "-", "_", " ", "\u0663", "inf", "inity", "NaN", "s", "\0", "\xa0"
    parts = (["", "", "<", "*>", "\xe9^", "0="], ["", "+", " ", "-"], ["", "", "1", "12", "020"], ["", ","],
             ["", ".0", ".2", ".30"], ["", *"eEfFgGn%"])
    for _ in range(effort(2000)):
        text = "".join(chance.choices(pieces, k=chance.randint(0, 4)))
        yield text, [str(outcome(read, text)) for read in (decimal.Decimal, decimal.Context().create_decimal)]
        text = numeral(chance, spread=12)
        specification = "".join(map(chance.choice, parts))
        with decimal.localcontext(rounding=chance.choice(ROUNDINGS)) as context:
            yield (text, specification, context.rounding), outcome(format, decimal.Decimal(text), specification)


compare_with_skerry(__file__, [arithmetic, digit_operations, transcendentals, conversions, texts])
