"""The Mandelbrot set on all cores: one interpreter for each, which take rows as they come free."""
import os

import csp

WIDTH, HEIGHT, SHADES = 78, 31, " .:-=+*#%"


def shade(point: complex) -> str:
    z = 0j
    for step in range(2000):
        z = z * z + point
        if abs(z) > 2:
            return SHADES[min(step // 3, len(SHADES) - 1)]
    return "@"


def draw(rows: csp.Channel[int]) -> dict[int, str]:
    return {y: "".join(shade(complex(3 * x / WIDTH - 2.1, 2.4 * y / (HEIGHT - 1) - 1.2)) for x in range(WIDTH))
            for y in rows}


rows: csp.Channel[int] = csp.Channel(HEIGHT)
with rows:
    for y in range(HEIGHT):
        rows.send(y)
picture: dict[int, str] = {}
for worker in [csp.spawn(draw, rows) for _ in os.sched_getaffinity(0)]:
    picture |= worker.join()
print("\n".join(picture[y] for y in range(HEIGHT)))
