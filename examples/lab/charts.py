"""A table of figures, as text and as a chart."""
import math
from dataclasses import dataclass
from html import escape

COLOURS = ["#2f6fde", "#d9730d", "#1a7f4b", "#b3366b", "#7a4fd0", "#5b6675"]
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 760, 300, 64, 230, 52, 44


def brief(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


@dataclass
class Table:
    title: str
    unit: str
    across: str  # what the columns vary
    columns: list[str]
    rows: dict[str, list[float]]
    meaning: str = ""  # what the figures show

    def as_text(self) -> str:
        cells = [[self.across, *self.columns], *([name, *map(brief, row)] for name, row in self.rows.items())]
        first = max(len(line[0]) for line in cells)
        lines = [line[0].ljust(first) + "".join(cell.rjust(11) for cell in line[1:]) for line in cells]
        return "\n".join([f"{self.title} ({self.unit})", *lines, ""])

    def ticks(self) -> list[float]:
        highest = max(max(row) for row in self.rows.values()) or 1
        power = 10.0 ** math.floor(math.log10(highest / 5))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= highest)
        return [step * index for index in range(math.ceil(highest / step) + 1)]

    def as_svg(self) -> str:
        top = self.ticks()[-1]

        def x(index: int) -> float:
            return LEFT + (index + 0.5) * (WIDTH - LEFT - RIGHT) / len(self.columns)

        def y(value: float) -> float:
            share = value / top
            return round(HEIGHT - BOTTOM - share * (HEIGHT - TOP - BOTTOM), 1)

        def text(left: float, down: float, words: str, style: str = "") -> str:
            return f'<text x="{left:.0f}" y="{down:.0f}" {style}>{escape(words)}</text>'

        middle = 'text-anchor="middle"'
        parts = [text(8, 20, self.title, 'font-weight="bold" font-size="15"'), text(8, 38, self.unit),
                 text((WIDTH + LEFT - RIGHT) / 2, HEIGHT - 6, self.across, middle)]
        for tick in self.ticks():
            parts += [f'<path d="M{LEFT} {y(tick)}H{WIDTH - RIGHT}" stroke="#dde1e8"/>',
                      text(LEFT - 6, y(tick) + 4, brief(tick), 'text-anchor="end"')]
        parts += [text(x(index), HEIGHT - BOTTOM + 17, name, middle) for index, name in enumerate(self.columns)]
        for number, (name, row) in enumerate(self.rows.items()):
            colour, points = COLOURS[number % len(COLOURS)], [(x(index), y(value)) for index, value in enumerate(row)]
            path = " ".join(f"{left:.0f},{down}" for left, down in points)
            parts += [f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>',
                      *(f'<circle cx="{left:.0f}" cy="{down}" r="3.5" fill="{colour}"/>' for left, down in points),
                      text(WIDTH - RIGHT + 14, TOP + 10 + 19 * number, f"● {name}", f'fill="{colour}"')]
        opening = (f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" font-size="12" '
                   'font-family="sans-serif"><rect width="100%" height="100%" fill="#fff"/>')
        return "\n".join([opening, *parts, "</svg>\n"])
