"""Objects of several classes at one call site, with super, isinstance and properties."""
from __future__ import annotations


class Node:
    def __init__(self, depth: int) -> None:
        self.depth = depth

    @property
    def is_leaf(self) -> bool:
        return self.depth == 0

    def value(self, x: int) -> int:
        return x


class Number(Node):
    def __init__(self, number: int) -> None:
        super().__init__(0)
        self.number = number

    def value(self, x: int) -> int:
        return self.number


class Pair(Node):
    def __init__(self, left: Node, right: Node) -> None:
        super().__init__(max(left.depth, right.depth) + 1)
        self.left, self.right = left, right


class Sum(Pair):
    def value(self, x: int) -> int:
        return self.left.value(x) + self.right.value(x)


class Product(Pair):
    def value(self, x: int) -> int:
        return self.left.value(x) * self.right.value(x) % 1009


def grow(depth: int, seed: int) -> Node:
    if depth == 0:
        return Number(seed % 10) if seed % 3 else Node(0)
    return (Sum if seed % 5 < 3 else Product)(grow(depth - 1, seed * 7 % 1013), grow(depth - 1, seed * 11 % 1013))


def count_numbers(node: Node) -> int:
    if node.is_leaf:
        return isinstance(node, Number)
    assert isinstance(node, Pair)
    return count_numbers(node.left) + count_numbers(node.right)


def main() -> object:
    total = 0
    for seed in range(1, 40):
        tree = grow(11, seed)
        total += count_numbers(tree) + sum(tree.value(x) for x in range(10))
    return total
