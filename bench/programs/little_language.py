"""A whole small application: it scans, parses, folds and runs a program in a language of its own."""
from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

SOURCE = """
total = 0; n = 2;
while (n < 900) {
    d = 2; prime = 1;
    while (d * d < n + 1) { if (n % d < 1) { prime = 0; } d = d + 1; }
    if (prime) { total = (total * (3 + 4) + n) % 1000003; }
    n = n + 1;
}
"""
PRECEDENCE = {"<": 1, "+": 2, "-": 2, "*": 3, "%": 3}


class Node:
    def run(self, names: dict[str, int]) -> int:
        raise NotImplementedError


@dataclass
class Number(Node):
    value: int

    def run(self, names: dict[str, int]) -> int:
        return self.value


@dataclass
class Name(Node):
    text: str

    def run(self, names: dict[str, int]) -> int:
        return names[self.text]


@dataclass
class Operation(Node):
    sign: str
    left: Node
    right: Node

    def run(self, names: dict[str, int]) -> int:
        left, right = self.left.run(names), self.right.run(names)
        if self.sign == "+":
            return left + right
        if self.sign == "*":
            return left * right
        if self.sign == "<":
            return int(left < right)
        return left % right if self.sign == "%" else left - right


@dataclass
class Assignment(Node):
    name: str
    value: Node

    def run(self, names: dict[str, int]) -> int:
        names[self.name] = self.value.run(names)
        return 0


@dataclass
class Control(Node):
    repeats: bool
    test: Node
    body: list[Node]

    def run(self, names: dict[str, int]) -> int:
        while self.test.run(names):
            for statement in self.body:
                statement.run(names)
            if not self.repeats:
                break
        return 0


def scan(text: str) -> Iterator[str]:
    position = 0
    while position < len(text):
        start = position
        while position < len(text) and text[position].isalnum():
            position += 1
        if position == start:
            position += 1
        if not text[start].isspace():
            yield text[start:position]
    yield "}"


class Parser:
    def __init__(self, text: str) -> None:
        self.tokens = scan(text)
        self.token = next(self.tokens)

    def take(self) -> str:
        taken, self.token = self.token, next(self.tokens, "")
        return taken

    def primary(self) -> Node:
        token = self.take()
        if token != "(":
            return Number(int(token)) if token.isdigit() else Name(token)
        inner = self.expression()
        self.take()
        return inner

    def expression(self, least: int = 1) -> Node:
        left = self.primary()
        while PRECEDENCE.get(self.token, 0) >= least:
            sign = self.take()
            right = self.expression(PRECEDENCE[sign] + 1)
            is_constant = isinstance(left, Number) and isinstance(right, Number)
            left = Operation(sign, left, right)
            if is_constant:
                left = Number(left.run({}))
        return left

    def block(self) -> list[Node]:
        statements: list[Node] = []
        while (word := self.take()) != "}":
            if word in ("if", "while"):
                test = self.primary()
                self.take()
                statements.append(Control(word == "while", test, self.block()))
            else:
                self.take()
                statements.append(Assignment(word, self.expression()))
                self.take()
        return statements


def main() -> object:
    program = Parser(SOURCE * 600).block()
    names: dict[str, int] = {}
    for statement in program[:24]:
        statement.run(names)
    return len(program), names["total"]
