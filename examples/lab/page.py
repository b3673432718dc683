"""The lab's page: a section for each table, with its figures as bars."""
from html import escape

from lab.charts import COLOURS, Table, brief

# In pixels: the room for a bar's name, for the longest bar and for its value, and the height of a line.
NAMES, LONGEST, VALUES, LINE = 170, 500, 90, 18
STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 780px; margin: 24px auto; }
h2 { font-size: 18px; margin: 28px 0 4px; }
figure { margin: 0; }
figcaption { color: #566; }
svg { max-width: 100%; height: auto; }
"""


def text(left: float, top: int, words: str, style: str = "") -> str:
    return f'<text x="{left:.0f}" y="{top + 13}" {style}>{escape(words)}</text>'


def as_bars(table: Table) -> str:
    """A group of bars for each row, all to one scale. They lie flat, so that each has room for its value."""
    highest = max(max(row) for row in table.rows.values()) or 1
    parts, top = [], 0
    for number, (name, row) in enumerate(table.rows.items()):
        colour = COLOURS[number % len(COLOURS)]
        top += LINE // 3
        parts.append(text(0, top, name, f'fill="{colour}" font-weight="bold"'))
        top += LINE
        for column, value in zip(table.columns, row):
            length = max(LONGEST * value / highest, 1)
            parts += [text(NAMES - 8, top, f"{table.across}: {column}", 'text-anchor="end"'),
                      f'<rect x="{NAMES}" y="{top + 2}" width="{length:.1f}" height="{LINE - 4}" fill="{colour}"/>',
                      text(NAMES + length + 6, top, brief(value), 'class="value"')]
            top += LINE
    width = NAMES + LONGEST + VALUES
    opening = (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}" '
               f'viewBox="0 0 {width} {top}" font-size="12">')
    return "\n".join([opening, *parts, "</svg>"])


def as_section(table: Table) -> str:
    caption = f"<figcaption>{escape(table.unit.capitalize())}</figcaption>"
    return (f"<section><h2>{escape(table.title)}</h2>\n<p>{escape(table.meaning)}</p>\n"
            f"<figure>{caption}\n{as_bars(table)}</figure></section>")


def as_page(title: str, introduction: str, tables: list[Table]) -> str:
    head = ('<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            f"<title>{escape(title)}</title><style>{STYLE}</style>")
    sections = [as_section(table) for table in tables]
    return "\n".join([head, f"<h1>{escape(title)}</h1>", f"<p>{escape(introduction)}</p>", *sections, "</html>\n"])
