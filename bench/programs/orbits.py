"""Float arithmetic on lists and tuples."""


def main() -> object:
    bodies = [([float(n), n * n / 7, -n / 3], [0.1 * n, -0.2, 0.05], 1.0 + n) for n in range(5)]
    pairs = [(one, other) for index, one in enumerate(bodies) for other in bodies[:index]]
    for _ in range(25_000):
        for ([x, y, z], speed, mass), ([u, v, w], other_speed, other_mass) in pairs:
            dx, dy, dz = u - x, v - y, w - z
            pull = 0.001 * (dx * dx + dy * dy + dz * dz + 1) ** -1.5
            for axis, distance in (0, dx), (1, dy), (2, dz):
                speed[axis] += distance * other_mass * pull
                other_speed[axis] -= distance * mass * pull
        for place, speed, _mass in bodies:
            place[0] += 0.001 * speed[0]
            place[1] += 0.001 * speed[1]
            place[2] += 0.001 * speed[2]
    return round(bodies[0][0][0], 5)
