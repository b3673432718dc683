"""A page with a macro, filters and escaping, which is compiled a few times and rendered many."""
from importlib import import_module

from ._texts import digest, orders

jinja2 = import_module("jinja2")
PAGE = """{% macro row(line) %}<tr><td>{{ line.name|title }}</td><td>{{ "%.2f"|format(line.price) }}</td></tr>
{% endmacro %}{% for order in orders %}<h2 class="{{ loop.cycle('odd', 'even') }}">{{ order.buyer }}</h2>
{% if order.paid %}paid{% else %}due: {{ order.lines|sum(attribute="price") }}{% endif %}
<table>{% for line in order.lines %}{{ row(line) }}{% endfor %}</table>{% endfor %}"""


def main() -> object:
    data = orders(100)
    for _ in range(10):
        template = jinja2.Environment(autoescape=True).from_string(PAGE)
        pages = [template.render(orders=data) for _ in range(4)]
    return digest(pages[-1])
