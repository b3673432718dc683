"""What everyday scripts keep at module level and in classes works in another interpreter."""
import abc
import argparse
import collections
import collections.abc
import configparser
import contextlib
import contextvars
import copy
import csv
import dataclasses
import datetime
import decimal
import enum
import functools
import http.cookiejar
import io
import itertools
import json
import logging
import operator
import os
import pickle
import random
import re
import socket
import string
import struct
import sys
import tempfile
import textwrap
import threading
import types
import typing
import weakref
import xml.dom.minidom
from os import environ
from random import randint, random as uniform
from secrets import choice

import csp
from checks import equal, raises, run_tests


def serve(jobs, results):
    for job in jobs:
        try:
            results.send((job(), None))
        except Exception as error:
            results.send((None, error))


JOBS, RESULTS = csp.Channel(), csp.Channel()
csp.spawn(serve, JOBS, RESULTS)


def in_worker(job):
    """In an interpreter that lasts, and that gets a class as its kept definition."""
    JOBS.send(job)
    result, error = RESULTS.recv()
    if error is not None:
        raise error
    return result


def everywhere(job, expected):
    equal(csp.spawn(job).join(), expected)
    equal(in_worker(job), expected)


def agrees(job):
    everywhere(job, job())


@functools.lru_cache(maxsize=64, typed=True)
def ways(n):
    return 1 if n < 2 else ways(n - 1) + ways(n - 2)


TABLE = {"ways": ways}


class Grid:
    def __init__(self, side):
        self.side = side

    @functools.cached_property
    def cells(self):
        return self.side ** 2

    @functools.cache
    def corner(self, turn):
        return self.side + turn

    @staticmethod
    @functools.cache
    def unit():
        return Grid(1)

    def scaled(self, factor):
        return self.side * factor

    doubled = functools.partialmethod(scaled, 2)

    @functools.singledispatchmethod
    def fit(self, value):
        return "other"

    @fit.register
    def _(self, value: int):
        return "int"


def test_a_cache_arrives_empty_and_lasts():
    ways(20)
    equal(tuple(csp.spawn(lambda: ways.cache_info()).join()), (0, 0, 64, 0))
    everywhere(lambda: (TABLE["ways"](30), ways.cache_parameters(), ways.__name__, TABLE["ways"] is ways),
               (1346269, {"maxsize": 64, "typed": True}, "ways", True))
    equal(in_worker(functools.partial(lambda given: given.cache_info().currsize, ways)), 31)
    assert csp.spawn(lambda: ways).join() is ways


def test_the_descriptors_of_functools():
    agrees(lambda: (Grid(3).cells, Grid(3).corner(1), Grid.unit().side, Grid(4).doubled(), Grid(1).fit(1),
                    Grid(1).fit("")))


@functools.singledispatch
def show(value):
    return "other"


@show.register
def _(value: collections.abc.Sequence):
    return [show(item) for item in value]


@show.register(int | Grid)
def _(value):
    return "known"


def test_single_dispatch():
    class Guarded:
        lock = threading.Lock()

    equal(show(Guarded()), "other")

    def use():
        show.register(float, lambda value: "float")
        return show([1, Grid(1), None, 1.5]), float in show.registry

    everywhere(use, (["known", "known", "other", "float"], True))


class class_property(property):
    def __get__(self, instance, owner):
        return self.fget(owner)


class Counted:
    def __init__(self, function):
        functools.update_wrapper(self, function)
        self.calls = 0

    def __call__(self, *args):
        self.calls += 1
        return self.__wrapped__(*args)


class Positive:
    def __init__(self):
        self.values = weakref.WeakKeyDictionary()

    def __get__(self, instance, owner):
        return self if instance is None else self.values[instance]

    def __set__(self, instance, value):
        self.values[instance] = abs(value)


class Account:
    balance = Positive()

    @class_property
    def label(cls):
        """The label."""
        return cls.__name__.lower()

    @classmethod
    def opened(cls):
        return cls.label

    opened.route = "/open"

    @property
    def broken(self):
        return 1


@Counted
def countdown(n):
    return n and countdown(n - 1)


@contextlib.contextmanager
def noted(log):
    log.append("in")
    yield
    log.append("out")


def test_decorators_and_descriptors_of_the_script():
    def use():
        log = []
        with noted(log), raises(AttributeError, "'broken'"):
            Account().broken = 2
        return log, Account.opened(), vars(Account)["opened"].route, countdown(3), countdown.__name__

    agrees(use)
    account = Account()
    account.balance = -5
    equal(csp.spawn(lambda given: given.balance, account).join(), 5)


T = typing.TypeVar("T", bound="Grid")
P = typing.ParamSpec("P")
Ts = typing.TypeVarTuple("Ts")
UserId = typing.NewType("UserId", int)
Json = typing.Union[int, typing.List["Json"], None]


class Box(typing.Generic[T]):
    def __init__(self, item: T):
        self.item = item

    def again(self) -> "Box[T]":
        return IntBox(self.item)


IntBox = Box[int]


class Crate(Box[int]):
    size: typing.ClassVar[int] = 2


@typing.runtime_checkable
class Closes(typing.Protocol[T]):
    def close(self) -> T:
        ...


class Movie(typing.TypedDict, total=False):
    title: typing.Required[str]
    year: typing.Annotated[int, "AD"]


def annotated(call: typing.Callable[P, T], *rest: P.args, **more: P.kwargs) -> tuple[*Ts, typing.Literal["a"], Json]:
    return UserId(3)


def test_typing():
    agrees(lambda: (annotated(1), Crate(1).again().item, Box.__parameters__[0] is T, Box[T][int] == IntBox, T.__bound__,
                    isinstance(io.StringIO(), Closes), isinstance(1, Closes), Movie(title="a"), Movie.__required_keys__,
                    repr(annotated.__annotations__), typing.get_args(Crate.__orig_bases__[0]), UserId.__supertype__))
    for value in T, P, Ts, UserId, typing.AnyStr, typing.Any, typing.Self:
        assert csp.spawn(lambda same: same, value).join() is value


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2

    @property
    def word(self):
        return WORDS[self]

    @classmethod
    def _missing_(cls, value):
        return cls.LOW


class Planet(enum.Enum):
    EARTH = 1.0, "blue"

    def __init__(self, mass, colour):
        self.colour = colour


class Mode(enum.Flag):
    READ = enum.auto()
    WRITE = enum.auto()
    BOTH = READ | WRITE


class Verb(enum.StrEnum):
    GET = enum.auto()


class Holiday(datetime.date, enum.Enum):
    MAY = 2020, 5, 1


WORDS = {Level.LOW: "low", Level.HIGH: "high"}


@dataclasses.dataclass(frozen=True, order=True)
class Cell:
    row: int
    _: dataclasses.KW_ONLY
    level: Level = dataclasses.field(default=Level.LOW, metadata={"unit": "m"})

    def is_wall(self):
        return self in WALLS


WALLS = {Cell(1), Cell(2, level=Level.HIGH)}
Cell.ORIGIN = Cell(0)


def test_enums_and_dataclasses_as_keys_of_their_own_globals():
    agrees(lambda: (Level(2).word, Level(9), Planet.EARTH.colour, list(Mode.BOTH), ~Mode.READ, Verb("get"),
                    Holiday.MAY.month, Holiday(datetime.date(2020, 5, 1))))
    agrees(lambda: (Cell(1).is_wall(), Cell(3).is_wall(), Cell.ORIGIN < Cell(1), dataclasses.asdict(Cell(1)),
                    dataclasses.fields(Cell)[1].metadata["unit"]))
    agrees(lambda: sorted(cell.is_wall() for cell in WALLS))


class Owner:
    def rank(self):
        return RANKS[Badge(None)]


@dataclasses.dataclass(frozen=True)
class Badge:
    owner: Owner


RANKS = {Badge(None): 1}


def test_a_table_that_an_annotation_leads_to():
    agrees(lambda: (Badge(None) in RANKS, Owner().rank(), [name for name in vars(Badge) if name in dir(object)]))


class Settings:
    def __init__(self):
        self.depth = 3
        self.on_change = self.describe

    def describe(self):
        return SETTINGS.depth


class Guarded:
    def __init__(self):
        self.lock = threading.Lock()

    def __getstate__(self):
        return {"name": "copy"}

    def __setstate__(self, state):
        self.lock = threading.Lock()

    def is_free(self):
        return not GUARDED.lock.locked()


class Missing:
    def __reduce__(self):
        return "MISSING"


SETTINGS, GUARDED, MISSING = Settings(), Guarded(), Missing()
IDS = collections.defaultdict(lambda: len(IDS))
LESS = functools.partial(lambda step, n: n and LESS(n - step), 1)


def test_objects_that_their_own_code_names():
    agrees(lambda: (SETTINGS.describe(), IDS["a"], IDS["b"], LESS(3)))
    everywhere(SETTINGS.on_change, 3)
    everywhere(lambda: Guarded().is_free(), True)
    assert csp.spawn(lambda given: given is MISSING and given, MISSING).join() is MISSING


class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self):
        ...


@Shape.register
class Blob:
    pass


@collections.abc.Sequence.register
class Row:
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return [7][index]


class Plugin:
    named = {}

    def __init_subclass__(cls, name):
        Plugin.named[name] = cls


class First(Plugin, name="first"):
    pass


class Command:
    @classmethod
    def names(cls):
        return [each.__name__ for each in cls.__subclasses__()]


class Start(Command):
    pass


def test_abstract_classes_and_registries():
    def use():
        with raises(TypeError, "abstract"):
            Shape()
        match Row():
            case [item]:
                return item, isinstance(Blob(), Shape), isinstance(range(1), Shape), Plugin.named, Command.names()

    agrees(use)
    Shape.register(range)
    agrees(use)


user = contextvars.ContextVar("user", default="nobody")
per_thread = threading.local()


class Session(threading.local):
    def __init__(self, host, *, port):
        self.address = host, port


SESSION = Session("here", port=1)


def test_context_variables_and_thread_locals():
    per_thread.connection = SESSION.address = threading.Lock()
    token = user.set("me")
    everywhere(lambda: (user.get(), vars(per_thread), SESSION.address), ("nobody", {}, ("here", 1)))
    everywhere(functools.partial(contextvars.copy_context().run, lambda: user.get()), "me")
    user.reset(token)
    assert csp.spawn(lambda: user).join() is user


class Node:
    def __init__(self, parent=None):
        self.parent = parent and weakref.ref(parent)
        self.owner = parent and weakref.proxy(parent)
        self.tell = parent and weakref.WeakMethod(parent.count)
        self.children = []

    def count(self):
        return len(self.children)


def test_weak_references_follow_what_crosses():
    root = Node()
    root.children.append(Node(root))
    child = root.children[0]
    everywhere(lambda: (child.parent() is root, child.owner.count(), child.tell()()), (True, 1, 1))
    everywhere(lambda orphan=Node(Node()): (orphan.parent(), orphan.tell()), (None, None))
    kept, lock = Grid(1), threading.Lock()
    cache, members = weakref.WeakValueDictionary(kept=kept, lock=lock), weakref.WeakSet([kept, lock])
    everywhere(lambda: (len(cache), len(members)), (0, 0))
    everywhere(lambda: (cache["kept"] is kept, list(members) == [kept]), (True, True))


def test_a_library_singleton_is_the_receivers_own():
    def own(out=sys.stdout, raw=sys.stderr.buffer, timeout=socket._GLOBAL_DEFAULT_TIMEOUT):
        import secrets
        return (choice is secrets.choice, randint.__self__ is uniform.__self__ is random._inst, environ is os.environ,
                out is sys.stdout, raw is sys.stderr.buffer, timeout is socket._GLOBAL_DEFAULT_TIMEOUT)

    everywhere(own, (True,) * 6)
    assert csp.spawn(uniform).join() != csp.spawn(uniform).join()


HELPER = """
import contextvars, threading
ABSENT, request, lock, current = object(), contextvars.ContextVar("request"), threading.Lock(), None
class Config:
    def __init__(self, size):
        self.size = size
DEFAULT = Config(1)
def is_absent(value):
    return value is ABSENT
"""


def test_a_module_of_the_program():
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "crossing_helper.py"), "w") as file:
            file.write(HELPER)
        sys.path.insert(0, folder)
        import crossing_helper as helper
        helper.current = helper.Config(2)

        def look(absent, request, default, current):
            return helper.is_absent(absent), request is helper.request, default is helper.DEFAULT, current.size

        equal(csp.spawn(look, helper.ABSENT, helper.request, helper.DEFAULT, helper.current).join(),
              (True, True, True, 2))
        with raises(csp.NotShareableError, "lock"):
            csp.spawn(print, helper.lock)
        sys.path.remove(folder)


def test_modules():
    equal(csp.spawn(lambda package: package.dom.minidom.Document().nodeName, xml).join(), "#document")
    plugin = types.ModuleType("plugin")
    exec("size = 2\ndef double(n):\n    return n * size", vars(plugin))
    everywhere(lambda: (plugin.double(4), plugin.double.__globals__ is vars(plugin)), (8, True))
    in_package = {"__name__": "__main__", "__package__": "json"}
    exec("def relative():\n    from . import decoder\n    return decoder.__name__", in_package)
    everywhere(in_package["relative"], "json.decoder")


def test_pickle_finds_the_scripts_classes():
    equal(pickle.loads(csp.spawn(pickle.dumps, Cell(5)).join()), Cell(5))
    equal(csp.spawn(lambda data: (Cell, pickle.loads(data))[1], pickle.dumps(Cell(5))).join(), Cell(5))


class Recent(collections.OrderedDict):
    def __init__(self, size):
        self.size = size

    def __setitem__(self, key, value):
        super().__setitem__(key, value * 2)
        if len(self) > self.size:
            self.popitem(last=False)


class Tree(collections.defaultdict):
    def __init__(self):
        super().__init__(Tree)


def test_subclasses_of_containers_need_no_reduce():
    recent, tree = Recent(2), Tree()
    recent["a"] = tree["a"]["b"] = 1
    everywhere(lambda: (dict(recent), recent.size, tree["a"]["b"], type(tree["new"])), ({"a": 2}, 2, 1, Tree))
    for base, contents in [(list, [1]), (dict, {1: 2}), (set, {1}), (frozenset, {1}), (collections.deque, [1])]:
        class Named(base):
            def __new__(cls, name):
                return base.__new__(cls, contents)

            def __init__(self, name):
                if base is not frozenset:
                    base.__init__(self, contents)
                self.name, self.itself = name, self

            append = __setitem__ = None

        named = Named("n")
        everywhere(lambda: (base(named), named.name, named.itself is named), (base(contents), "n", True))


def test_odds_and_ends():
    backwards, excel, version = functools.cmp_to_key(lambda a, b: b - a), csv.get_dialect("excel"), sys.version_info
    handler = logging.StreamHandler()
    handler.setLevel(logging.ERROR)
    agrees(lambda: (sorted([1, 2], key=backwards), excel.delimiter, version is sys.version_info, handler.level,
                    handler.stream is sys.stderr, handler.flush()))


class Semicolons(csv.excel):
    delimiter = ";"


def test_tools_of_the_library():
    word, header, decoder = re.compile(r"\w+"), struct.Struct("<hI"), json.JSONDecoder(parse_float=decimal.Decimal)
    parser, config = argparse.ArgumentParser(prog="p"), configparser.ConfigParser()
    parser.add_argument("--size", type=int, default=3)
    config.read_string("[a]\nb = 1")
    ages, ordered = {"a": 1}, collections.OrderedDict(b=2)
    names, pairs, frozen, find = ages.keys(), ordered.items(), types.MappingProxyType(ages), word.findall
    template, wrapper, second = string.Template("$a"), textwrap.TextWrapper(3), operator.itemgetter(1)
    seeded, system = random.Random(1), random.SystemRandom()
    jar, numbers = http.cookiejar.CookieJar(), itertools.count(4)

    def use():
        ages["c"] = 3
        return (find("a b"), header.pack(1, 2), decoder.decode("[1.5]"), vars(parser.parse_args(["--size", "4"])),
                config["a"].getint("b"), list(names), list(pairs), dict(frozen), template.substitute(a=1),
                wrapper.wrap("ab cd"), second("ab"), copy.copy(seeded).random(), system.choice("a"), len(jar),
                next(copy.copy(numbers)), next(csv.reader(["a;b"], Semicolons)))

    equal(csp.spawn(use).join(), use())


LOCK = threading.Lock()


def test_a_lock_of_the_script_is_refused():
    class Counter:
        guard = threading.RLock()

    class Service:
        def run(self):
            with LOCK:
                pass

    @functools.cache
    def cached():
        return LOCK

    done = threading.Event()
    for job, path in [(lambda: LOCK, "<lambda> -> global 'LOCK' is a '_thread.lock'"), (Counter, "Counter.guard"),
                      (Service, "Service.run -> global 'LOCK'"), (cached, "cached -> global 'LOCK'"),
                      (lambda: done, "variable 'done'._cond._lock")]:
        with raises(csp.NotShareableError, path):
            csp.spawn(job)


with JOBS:
    run_tests(globals())
