"""Real code: modules of the standard library at their usual work."""
import argparse
import ast
import collections
import configparser
import copy
import decimal
import difflib
import heapq
import html.parser
import inspect
import io
import itertools
import json
import logging
import pickle
import pprint
import random
import re
import statistics
import struct
import textwrap
import tokenize
import tomllib

SOURCE = inspect.getsource(argparse)[:40_000]
RECORDS = [{"id": index, "name": f"näme {index}", "tags": ["a", "b"], "at": (index / 3, None)} for index in range(600)]


def train_parsers() -> None:
    ast.unparse(ast.parse(inspect.getsource(textwrap)))
    collections.Counter(token.string
                        for token in tokenize.generate_tokens(io.StringIO(inspect.getsource(json)).readline))
    html.parser.HTMLParser().feed('<p class="a">One &amp; two<br/></p>\n' * 800)
    tomllib.loads("".join(f'[part{index}]\nname = "some text"\nsizes = [1, 2.5]\n' for index in range(500)))
    configparser.ConfigParser().read_string("".join(f"[part{index}]\nkey = value\n" for index in range(500)))


def train_text() -> None:
    textwrap.fill(SOURCE)
    lines = SOURCE.splitlines()
    list(difflib.unified_diff(lines, lines[::2] + lines[1::2]))
    for pattern in (r"\b(\w+)\s*=\s*(\d+|'[^']*')", r"(?i)parser|action|help", r"(?m)^\s*def (.+?)\(.*$") * 20:
        re.purge()
        re.sub(pattern, "", SOURCE[:9000])
    logger = logging.Logger("training")
    logger.addHandler(logging.StreamHandler(io.StringIO()))
    for line in lines * 2:
        logger.info("line %s", line)


def train_data() -> None:
    for _ in range(5):
        json.loads(json.dumps(copy.deepcopy(pickle.loads(pickle.dumps(RECORDS)))))
    pprint.pformat(RECORDS)
    chance, queue = random.Random(1), collections.deque([0.0])
    heap: list[tuple[float, int]] = []
    for left, right in itertools.product(range(90), repeat=2):
        heapq.heappush(heap, (chance.random(), chance.randrange(left + 1)))
        queue.append(queue.popleft() + struct.unpack("<hh", struct.pack("<hh", left, right))[1])
    statistics.variance(heapq.heappop(heap)[0] for _ in range(2000))
    sum(decimal.Decimal(number) / 7 for number in range(800))
