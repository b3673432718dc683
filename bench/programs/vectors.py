"""Small objects with overloaded operators, as in a ray tracer."""
from __future__ import annotations

import math


class Vector:
    def __init__(self, x: float, y: float, z: float = 0.0) -> None:
        self.x = x
        self.y = y
        self.z = z

    def __sub__(self, other: Vector) -> Vector:
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: float) -> Vector:
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def dot(self, other: Vector) -> float:
        return self.x * other.x + self.y * other.y + self.z * other.z


def main() -> object:
    spheres = [Vector(n - 2.0, n % 2, 6.0) for n in range(5)]
    light = 0.0
    for pixel in range(250 * 250):
        ray = Vector(pixel % 250 / 250 - 0.5, pixel // 250 / 250 - 0.5, z=1.0)
        ray = ray * (1 / math.sqrt(ray.dot(ray)))
        for centre in spheres:
            miss = centre - ray * centre.dot(ray)
            light += max(0.0, 1 - miss.dot(miss))
    return round(light, 3)
