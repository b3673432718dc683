"""Deep recursion through each native path, and long chains being freed, on a thread's stack and on a task's."""
import ast
import collections
import copy
import functools
import gc
import itertools
import json
import marshal
import operator
import pickle
import re
import sys
import types

import csp
from checks import effort, equal, raises, run_tests

DEPTH = min(effort(50_000), 50_000)


def nest(wrap, innermost=None, depth=DEPTH):
    for _ in range(depth):
        innermost = wrap(innermost)
    return innermost


def everywhere(function, *arguments):
    """It may succeed, or give up with RecursionError or, from the parser, SyntaxError or MemoryError."""
    def attempt():
        try:
            function(*arguments)
        except (RecursionError, SyntaxError, MemoryError):
            pass
        return "survived"

    equal([attempt(), csp.go(attempt).join()], ["survived"] * 2)


def test_nested_data():
    for wrap in (lambda x: [x], lambda x: (x, ), lambda x: {
            "k": x
    }, lambda x: collections.deque([x]), slice, KeyError, lambda x: types.SimpleNamespace(a=x), lambda x: list[x],
                 lambda x: ExceptionGroup("", [x or KeyError()])):
        one, other = nest(wrap), nest(wrap)
        for operation in (repr, str, hash, json.dumps, pickle.dumps, marshal.dumps, csp.Channel(None).send,
                          copy.deepcopy, functools.partial(operator.eq, other), functools.partial(operator.lt, other),
                          functools.partial(isinstance, 1), functools.partial(issubclass, int), "".startswith,
                          operator.methodcaller("split", TypeError), operator.attrgetter("__parameters__")):
            try:
                everywhere(operation, one)
            except (TypeError, ValueError, AttributeError):
                pass


def test_nested_iterators_and_callables():
    def delegate(inner):
        yield from inner

    for wrap in (lambda x: map(abs, x), lambda x: filter(None, x), zip, enumerate, itertools.chain, delegate,
                 itertools.cycle, lambda x: itertools.islice(x, 5), lambda x:
                 (item for item in x), lambda x: iter(x.__next__, None)):
        everywhere(lambda: next(nest(wrap, iter([1]), DEPTH // 2)))
    for wrap in (staticmethod, lambda f: types.MethodType(f, 1), lambda f: f.__call__, functools.cache,
                 lambda f: functools.partial(operator.call, f)):
        everywhere(nest(wrap, lambda *arguments: None, DEPTH // 10))
    everywhere(lambda: nest(types.MappingProxyType, {1: 1})[1])


def test_special_methods_that_call_themselves():
    for name, use in [("__repr__", repr), ("__len__", len), ("__hash__", hash), ("__iter__", iter), ("__index__", hex),
                      ("__getattr__", lambda x: x.missing), ("__add__", lambda x: x + 1), ("__call__", operator.call),
                      ("__lt__", lambda x: sorted([x, x])), ("__format__", "{}".format), ("__reduce__", pickle.dumps),
                      ("__reduce__", csp.Channel(1).send), ("__str__", lambda x: re.sub("", lambda _: str(x), "")),
                      ("__bool__", lambda x: eval("not x")), ("__int__", lambda x: 7**5000 * 3**5000 + int(x))]:
        everywhere(use, type("Echo", (), {name: lambda self, *ignored, use=use: use(self)})())
    looping = type("Looping", (), {})
    looping.__call__ = looping.__get__ = looping()
    everywhere(looping())


def test_nested_source():
    for source in ("(" * DEPTH, "-" * DEPTH + "1", "1" + "+x" * DEPTH, "x" + ".a" * DEPTH, "x" + "()" * DEPTH,
                   "not " * DEPTH + "x", "lambda: " * DEPTH + "1", "1 if x else " * DEPTH + "1",
                   "if x: pass\n" + "elif x: pass\n" * DEPTH, "2**" * DEPTH + "x", "[x " + "for x in x " * DEPTH + "]",
                   "with " + "x, " * DEPTH + "x: pass"):
        everywhere(compile, source, "deep", "exec")
        everywhere(ast.parse, source)
    tree = nest(lambda x: ast.UnaryOp(ast.USub(), x, lineno=1, col_offset=0), ast.Constant(1, lineno=1, col_offset=0))
    everywhere(compile, ast.Expression(tree), "deep", "eval")
    everywhere(json.loads, "[" * DEPTH + "]" * DEPTH)
    everywhere(re.match, "(?:(a)|b)*?c", "ab" * DEPTH)


def test_functions_nest_only_so_deep():
    with raises(SyntaxError, "too many statically nested functions"):
        compile("lambda: " * 3000 + "1", "deep", "eval")


def test_a_long_chain_is_freed():
    class Link:
        freed = 0

        def __init__(self, following):
            self.following = following

        def __del__(self):
            Link.freed += 1

    def caused_by(earlier):
        error = KeyError()
        error.__context__ = earlier if isinstance(earlier, KeyError) else None
        error.first = earlier
        return error

    length = min(effort(1_000_000), 1_000_000)
    for wrap in Link, (lambda x: [x]), (lambda x: lambda: x), (lambda x: (yield x)), caused_by, lambda x: iter([x]):
        Link.freed = 0
        csp.go(lambda: nest(wrap, Link(None), length) and None).join()
        equal(Link.freed, length + 1 if wrap is Link else 1)
    first = Link(None)
    first.following, Link.freed = nest(Link, first, length), 0
    del first
    csp.go(gc.collect).join()
    equal(Link.freed, length + 1)


def test_a_long_chain_of_channels_is_freed():
    def holding(inner):
        channel = csp.Channel(1)
        channel.send(inner)
        return channel

    everywhere(nest, holding)


def test_a_message_that_changes_as_it_is_sent():
    class Wrecker:
        def __reduce__(self):
            message.clear()
            return int, ()

    for make in list, set, collections.deque, dict.fromkeys, lambda items: dict(enumerate(items)):
        channel, message = csp.Channel(1), make([Wrecker() for _ in range(9)])
        try:
            channel.send(message)
        except RuntimeError:
            continue
        equal(type(channel.recv()), type(message))


sys.setrecursionlimit(1_000_000)
run_tests(globals())
