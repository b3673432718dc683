"""Debian's Jinja2, PyYAML and sortedcontainers give what they give on CPython, also in another interpreter."""
import os
import subprocess
import sys

from checks import equal, run_tests
from launch import program

WORK = r'''
import jinja2, sortedcontainers, yaml
def work():
    data = yaml.safe_load("base: &b {when: 2020-01-02, sizes: [1, 2.5, null]}\nmore: {<<: *b, name: \"<é>\"}\n")
    pages = {"base": "<h1>{% block title %}{% endblock %}</h1>{% macro row(k, v) %}{{ k|upper }}={{ v }}{% endmacro %}"
                     "{% for k, v in more|dictsort %}{{ loop.index }}:{{ row(k, v) }};{% endfor %}",
             "page": "{% extends 'base' %}{% block title %}{{ base.sizes|select|sum }}{% endblock %}"}
    text = jinja2.Environment(loader=jinja2.DictLoader(pages), autoescape=True).get_template("page").render(data)
    ranks = sortedcontainers.SortedDict((n * 7919 % 10007, n) for n in range(5000))
    return text, yaml.safe_dump(data), ranks.peekitem(99), list(ranks.irange(50, 70))
'''


def test_same_output():
    environment = os.environ | {"PYTHONPATH": "/usr/lib/python3/dist-packages"}
    expected = subprocess.check_output([sys.executable, "-c", WORK + "print(work())"], text=True, env=environment)
    done = program(WORK + "import csp; print(work()); print(csp.spawn(work).join())", env=environment)
    equal(done.stdout, expected * 2)


run_tests(globals())
