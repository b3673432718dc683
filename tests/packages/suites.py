"""The suites to compare, and the Debian packages that they need.

Debian's binary packages carry only the tests that lie inside a Python package, which decides the choice.
"""
from pathlib import Path
from typing import NamedTuple


class Suite(NamedTuple):
    packages: str  # Debian's names less "python3-", with those of the dependencies
    arguments: str  # for pytest, with paths relative to site-packages
    is_ours: bool = False  # its cases must all pass on python3.11 too, unless they are skipped


PYTEST = "pytest pluggy iniconfig attr packaging py pkg-resources setuptools"

FIRST_USES = """anyio asgiref async-timeout certifi chardet charset-normalizer click cloudpickle coverage django flask
    httpcore httpx hypothesis itsdangerous jinja2 markdown-it markupsafe mdurl mypy mypy-extensions pydantic
    pygments redis requests rfc3986 rich sqlalchemy sqlparse tz urllib3 uvicorn werkzeug"""

TWISTED = "twisted automat hyperlink constantly incremental zope.interface hamcrest idna six typing-extensions"
TWISTED_TOPICS = """compat context cooperator defer defgen log modules monkey paths persisted protocols rebuild reflect
    task"""
TORNADO_TOPICS = """asyncio concurrent escape gen httpserver httputil ioloop iostream locale locks log options queues
    routing tcpserver template testing util web websocket wsgi"""
SYMPY_TOPICS = """assumptions basic cache containers count_ops diff equal eval match numbers singleton sorting subs
    symbol sympify"""
MPMATH_TOPICS = """basic_ops bitwise compatibility convert division hp interval matrices mpmath pickle power special
    str trig"""
PASSLIB_TOPICS = "apache context crypto_builtin_md4 crypto_des pwd registry totp utils utils_handlers"


def files(pattern, topics):
    return " ".join(pattern.format(topic) for topic in topics.split())


SUITES = {
    # Our own cases, for packages whose tests Debian does not ship.
    "first_uses": Suite(FIRST_USES, str(Path(__file__).resolve().with_name("first_uses.py")), is_ours=True),
    "automat": Suite("automat six", "automat"),
    "beautifulsoup": Suite("bs4 soupsieve", "bs4"),
    "colorama": Suite("colorama", "colorama"),
    "dill": Suite("dill", "dill/tests"),
    "genshi": Suite("genshi six", "genshi"),
    "h11": Suite("h11", "h11"),
    "isodate": Suite("isodate six", "isodate"),
    "jsonschema": Suite("jsonschema pyrsistent six", "jsonschema"),
    "mpmath": Suite("mpmath", files("mpmath/tests/test_{}.py", MPMATH_TOPICS)),
    "networkx": Suite("networkx", "networkx/classes networkx/utils networkx/readwrite networkx/algorithms/traversal"),
    "passlib": Suite("passlib", files("passlib/tests/test_{}.py", PASSLIB_TOPICS)),
    "pyfakefs": Suite("pyfakefs", "pyfakefs/tests --ignore pyfakefs/tests/performance_test.py"),
    "pyflakes": Suite("pyflakes", "pyflakes"),
    "simplejson": Suite("simplejson", "simplejson"),
    "sympy": Suite("sympy mpmath", files("sympy/core/tests/test_{}.py", SYMPY_TOPICS)),
    "testtools": Suite("testtools fixtures extras pbr six testscenarios mock", "testtools/tests fixtures/tests"),
    "toolz": Suite("toolz", "toolz"),
    "tornado": Suite("tornado", files("tornado/test/{}_test.py", TORNADO_TOPICS)),
    "traitlets": Suite("traitlets", "traitlets"),
    "trio": Suite("trio outcome sniffio async-generator sortedcontainers exceptiongroup idna", "trio"),
    "twisted": Suite(TWISTED, "twisted/logger twisted/python/test " + files("twisted/test/test_{}.py", TWISTED_TOPICS)),
    "zope.interface": Suite("zope.interface", "zope/interface"),
}

# Every suite sees all of them, since what one skips depends on which others it finds.
PACKAGES = sorted({*PYTEST.split(), *(package for suite in SUITES.values() for package in suite.packages.split())})
