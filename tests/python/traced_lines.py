"""A tracer is told of each line of a statement, even one that holds only a variable or a constant."""
import sys
import textwrap


def lines_of(body):
    """The line events of a function's body, whose lines count from 1."""
    names = {}
    exec("def f(x, items):\n" + textwrap.indent(body, "    "), names)
    seen = []

    def tracer(frame, event, argument):
        if event == "line":
            seen.append(frame.f_lineno - 1)
        return tracer

    sys.settrace(tracer)
    names["f"](1, [1])
    sys.settrace(None)
    return seen


CASES = {
    "y = (x +\n x)": [1, 2, 1],
    "y = x + (\n 2)": [1, 2, 1],
    "y = (\n x\n)": [2, 1],
    "x = x\ny = 1": [1, 2],
    "if not x:\n x = x\ny = 1": [1, 3],
    "return (\n x\n)": [2, 1],
    "return (\n 1\n)": [2, 1],
    "items[\n 0\n]": [1, 2, 1],
    "items[\n 0] += 1": [1, 2, 1, 2, 1],
    "if (x is\n None):\n pass": [1, 2, 1],
    "while (x <\n 2):\n x += 1": [1, 2, 1, 3, 1, 2, 1],
    "for i in (\n items\n):\n pass": [2, 1, 4, 1],
}
for source, expected in CASES.items():
    assert lines_of(source) == expected, (source, lines_of(source))
