"""A grammar of nested expressions, made of pyparsing's combinators."""
from importlib import import_module

from ._texts import digest, words

pp = import_module("pyparsing")


def main() -> object:
    expression = pp.Forward()
    name = pp.Word(pp.alphas)
    call = pp.Group(name + pp.Suppress("(") + pp.delimited_list(expression) + pp.Suppress(")"))
    atom = call | name | pp.pyparsing_common.integer | pp.Group(pp.Suppress("(") + expression + pp.Suppress(")"))
    term = atom + pp.ZeroOrMore(pp.one_of("* /") + atom)
    expression <<= term + pp.ZeroOrMore(pp.one_of("+ -") + term)
    source = words()
    lines = [f"{next(source)}({number} + {next(source)}, 2) * ({next(source)} - 7) / {next(source)}(1)"
             for number in range(700)]
    return digest(str([expression.parse_string(line, parse_all=True).as_list() for line in lines]))
