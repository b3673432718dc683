"""SymPy expands, differentiates, sums, integrates and prints."""
from importlib import import_module

from ._texts import digest

sympy = import_module("sympy")


def main() -> object:
    x, y, z = sympy.symbols("x y z")
    results = []
    for power in range(4, 9):
        sympy.core.cache.clear_cache()
        expanded = sympy.expand((1 + x + 2 * y + z) ** power)
        results.append(expanded.diff(x).subs(y, 2))
        results.append(sympy.summation(x ** power, (x, 1, y)))
        results.append(sympy.integrate(x ** 2 * sympy.exp(power * x), x))
    return digest(str(results))
