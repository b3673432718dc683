"""Indented JSON, and JSON written to a file, match the library's generators: in chunks, hooks and errors."""
import collections
import enum
import inspect
import itertools
import json
import random

from checks import equal, raises, run_tests


class Colour(enum.IntEnum):
    RED = 1


class Real(float):
    def __repr__(self):
        return "wrong"


class Backwards(list):
    def __iter__(self):
        return reversed(self)


class Members(dict):
    def __init__(self, *pairs):
        super().__init__(some=1)
        self.pairs = pairs

    def items(self):
        return self.pairs


class Proxy:
    def __init__(self, target):
        self.target = target

    __class__ = property(lambda self: type(self.target))

    def __iter__(self):
        return iter(self.target)

    def items(self):
        return self.target.items()


class Log(list):
    write = list.append


def outcome(write, value, **options):
    """What was written and asked of `default`, in order, and the error if there was one."""
    log = Log()

    def default(unknown):
        log.append(type(unknown))
        if isinstance(unknown, (set, range)):
            return sorted(unknown)
        return unknown() if callable(unknown) else json.JSONEncoder().default(unknown)

    try:
        write(value, log, default=default, **options)
    except Exception as error:
        return log, (type(error), str(error), type(error.__cause__))
    return log, None


def by_generator(value, log, **options):
    for chunk in json.JSONEncoder(**options).iterencode(value):
        log.write(chunk)


def check(make, **options):
    log, error = outcome(by_generator, make(), **options)
    equal(outcome(json.dump, make(), **options), (log, error))
    if options.get("indent") is not None:
        calls = [entry for entry in log if not isinstance(entry, str)]
        text = [] if error else ["".join(entry for entry in log if isinstance(entry, str))]
        whole = outcome(lambda value, log, **options: log.write(json.dumps(value, **options)), make(), **options)
        equal(whole, (calls + text, error))


SCALARS = [None, True, False, 0, -7, 2**70, 1.5, -0.0, float("nan"), float("-inf"), "", 'é"\n😀', Colour.RED, Real(2)]


def random_value(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([*SCALARS, {1, 2}, range(0), lambda: "called"])
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    kind = rng.choice([list, tuple, Backwards, dict, dict, collections.OrderedDict])
    if not issubclass(kind, dict):
        return kind(items)
    keys = rng.choice(["abcdé", [*SCALARS, (1,)]])
    return kind((rng.choice(keys), item) for item in items)


def test_layout():
    equal(json.dumps({"a": [1, {}], 2: None}, indent=1), '{\n "a": [\n  1,\n  {}\n ],\n "2": null\n}')
    equal(list(outcome(json.dump, {"a": [1, [2]]})[0]), ["{", '"a"', ": ", "[1", ", ", "[2", "]", "]", "}"])


def test_random_values_and_options():
    rng = random.Random(1)
    for _ in range(400):
        value = random_value(rng, 4)
        flags = ("sort_keys", "skipkeys", "ensure_ascii", "allow_nan", "check_circular")
        check(lambda value=value: value, indent=rng.choice([None, 0, 2, -1, "\t", "→", True]),
              separators=rng.choice([None, ("", ""), ("，", " = ")]), **{flag: rng.random() < 0.5 for flag in flags})


def nested(depth, innermost):
    for _ in range(depth):
        innermost = [innermost]
    return innermost


def cycle(lead, length):
    inner = []
    inner.append(nested(length, inner))
    return nested(lead, inner)


def test_odd_values():
    values = [Members(), Members(["a", 1], "bc"), Members(1), Members(()), Members((1,)), Members((1, 2, 3)),
              {(1,): 2}, object(), 10**5000, lambda: next(iter(())), nested(20, [[1]] * 2),
              *map(Proxy, [[1], {"a": 1}, "text", 1, 1.5]), {Proxy("key"): 1}, {Proxy(1): 1},
              *itertools.starmap(cycle, itertools.product([0, 14, 15, 16, 30], [0, 1, 20]))]
    for value, indent in itertools.product(values, [None, 1]):
        check(lambda value=value: [0, value], indent=indent)


def changed_by(change, container):
    container[0] = lambda: change(container)
    return container


def test_changes_while_writing():
    for indent in None, 1:
        check(lambda: changed_by(list.clear, [0, 1, 2]), indent=indent)
        check(lambda: changed_by(lambda items: items.append(3), [0, 1]), indent=indent)
        check(lambda: changed_by(dict.clear, {0: 0, 1: 1}), indent=indent)
        check(lambda: changed_by(lambda members: members.update({2: members.pop(0)}), {0: 0, 1: 1}), indent=indent)


def test_depth_is_limited():
    with raises(RecursionError):
        json.dumps(nested(5000, 0), indent=0)
    with raises(RecursionError):
        json.dump(cycle(0, 0), Log(), check_circular=False)
    with raises(RecursionError):
        json.dumps(object(), indent=0, default=lambda _: object())


def test_a_subclass_gets_a_generator_of_chunks():
    class Marking(json.JSONEncoder):
        def iterencode(self, o, _one_shot=False):
            chunks = super().iterencode(o, _one_shot)
            assert inspect.isgenerator(chunks)
            return (f"<{chunk}>" for chunk in chunks)

    equal(json.dumps([1, 2], cls=Marking, indent=0), "<[\n1><,\n2><\n><]>")


run_tests(globals())
