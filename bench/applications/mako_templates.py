"""A page with a function and filters, rendered many times."""
from importlib import import_module

from ._texts import digest, orders

templates = import_module("mako.template")
PAGE = """<%def name="row(line)"><tr><td>${line["name"] | h,trim}</td><td>${line["price"]}</td></tr></%def>
% for order in orders:
<h2 class="${loop.cycle('odd', 'even')}">${order["buyer"] | h}</h2>
% for line in order["lines"]:
${row(line)}
% endfor
% endfor
"""


def main() -> object:
    data = orders(100)
    template = templates.Template(PAGE)
    pages = [template.render(orders=data) for _ in range(150)]
    return digest(pages[-1])
