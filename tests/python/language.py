"""One look at each part of the language. CPython's own suite, run by conformance/, goes into the corners."""
import gc
import sys

from checks import equal, raises, run_tests


def test_numbers_across_their_representations():
    for bits in 31, 32, 49, 50, 51, 62, 63, 64, 126, 127, 128, 500:
        for number in 2**bits, -2**bits, 2**bits - 1:
            equal(((number + 1) - 1, number * 3 // 3, number << 5 >> 5, ~~number), (number,) * 4)
            equal((int(str(number)), divmod(number * 7 + 2, 7), hash(number)), (number, (number, 2), hash(number + 0)))
    equal((-7 // 2, -7 % 2, 7.5 // -2, 2**-1, round(2.675, 2), 10**30 / 10**29), (-4, 1, -4.0, 0.5, 2.67, 10.0))
    nan = float("nan")
    assert nan != nan and nan in [nan] and float("nan") not in [nan] and 2**53 + 1 > float(2**53)


def test_closures():
    def counter():
        count = 0

        def step():
            nonlocal count
            count += 1
            return count
        return step

    step = counter()
    equal([step(), step(), counter()()], [1, 2, 1])
    equal([f() for f in [lambda: n for n in range(3)]], [2, 2, 2])


def test_operands_are_read_in_order():
    x = 1
    equal((x, (x := 2), x + (x := 5), x), (1, 2, 7, 5))
    items = [0, 0]
    x = 0
    x, items[x] = 1, 9
    equal(items, [0, 9])


def test_arguments():
    def f(a, /, b=2, *rest, c, **more):
        return a, b, rest, c, more

    equal(f(*[1, 2, 3], **{"c": 4, "a": 5}), (1, 2, (3,), 4, {"a": 5}))
    with raises(TypeError, "missing 1 required keyword-only argument: 'c'"):
        f(1)


def test_inheritance_metaclasses_and_descriptors():
    class Meta(type):
        def __new__(meta, name, bases, names, label=""):
            return super().__new__(meta, name, bases, names | {"label": label})

    class Doubled:
        def __set_name__(self, owner, name):
            self.name = "_" + name

        def __get__(self, instance, owner):
            return getattr(instance, self.name) * 2

        def __set__(self, instance, value):
            setattr(instance, self.name, value)

    class Base(metaclass=Meta):
        __slots__ = ()

        def path(self):
            return []

    class Left(Base):
        def path(self):
            return ["left", *super().path()]

    class Right(Base):
        def path(self):
            return ["right", *super().path()]

    class Both(Left, Right, list, label="both"):
        size = Doubled()

    both = Both("ab")
    both.size = 4
    equal((both.path(), both.label, both.size, both + [1]), (["left", "right"], "both", 8, ["a", "b", 1]))
    with raises(AttributeError):
        Base().anything = 1


def test_warm_caches_see_changes():
    class Old:
        def value(self):
            return 1

    class New:
        def value(self):
            return 4

    thing, seen = Old(), []
    for change in [int, lambda: setattr(Old, "value", lambda self: 2), lambda: setattr(thing, "value", lambda: 3),
                   lambda: (delattr(thing, "value"), setattr(thing, "__class__", New))]:
        change()
        for _ in range(50):
            last = thing.value()
        seen.append(last)
    equal(seen, [1, 2, 3, 4])


def test_generators_and_coroutines():
    def inner():
        try:
            return (yield 1)
        except KeyError:
            yield "caught"

    def outer():
        yield (yield from inner())

    first, second = outer(), outer()
    equal([next(first), first.send(2), next(second), second.throw(KeyError)], [1, 2, 1, "caught"])

    async def numbers():
        for number in range(3):
            yield number

    async def collect():
        return [number async for number in numbers()]

    with raises(StopIteration) as caught:
        collect().send(None)
    equal(caught.error.value, [0, 1, 2])


def test_match():
    def describe(subject):
        match subject:
            case [int(first), *rest] if rest:
                return first, rest
            case {"key": str() | None as value, **others}:
                return value, others
            case complex(real=0):
                return "imaginary"
        return "other"

    equal([describe(subject) for subject in ([1, 2], {"key": None, 1: 2}, 1j, "ab")],
          [(1, [2]), (None, {1: 2}), "imaginary", "other"])


def test_exception_groups():
    with raises(ExceptionGroup) as caught:
        exec("try: raise ExceptionGroup('g', [KeyError(), OSError()])\nexcept* KeyError: pass")
    equal([type(error) for error in caught.error.exceptions], [OSError])


def test_text():
    width = 8
    equal(f"{3.14159:>{width}.2f}|{'é'!a}|{255:#_b}|{width=}", "    3.14|'\\xe9'|0b1111_1111|width=8")
    equal(("ß".upper(), "a\U0001f600b"[1:].encode(), "%-3s%03d" % ("x", 7)), ("SS", b"\xf0\x9f\x98\x80b", "x  007"))


def test_finalizers_are_prompt_and_cycles_are_collected():
    class Noted:
        def __del__(self):
            log.append("gone")

    log = []
    Noted().__class__
    equal(log, ["gone"])
    cycle = Noted()
    cycle.me = cycle
    del cycle
    gc.collect()
    equal(log, ["gone", "gone"])


def test_a_long_chain_is_freed():
    class Last:
        def __del__(self):
            log.append("gone")

    log, chain = [], Last()
    for _ in range(10**6):
        chain = [chain]
    del chain
    equal(log, ["gone"])


def test_compile_and_frames():
    names = {}
    exec(compile("def f():\n    return sys._getframe()", "made.py", "exec"), {"sys": sys}, names)
    frame = names["f"]()
    equal((frame.f_code.co_filename, frame.f_lineno, eval("x + 1", {"x": 1})), ("made.py", 2, 2))


def test_pairs_that_are_kept_do_not_change():
    for make in (lambda: enumerate("abc"), lambda: zip(range(3), "abc"), lambda: iter(dict(enumerate("abc")).items())):
        pairs = make()
        next(pairs)
        kept = next(pairs)
        equal((next(pairs), kept, list(make())), ((2, "c"), (1, "b"), [(0, "a"), (1, "b"), (2, "c")]))


def test_a_key_that_hashes_by_identity_may_equal_another():
    class Twin:
        def __hash__(self):
            return hash(int)

        def __eq__(self, other):
            return other is int

    for table in {int: 1}, {Twin(): 1}:
        equal((table[int], table.get(int), int in table, str in table), (1, 1, True, False))


def test_places_of_syntax_errors_that_linters_show():
    for source, place in [("from # é 4\n", (1, 6, 11)), ("if x:\n  y =  #\n", (2, 8, 9)), ("if x # c\n", (1, 6, 9)),
                          (b"# coding: ascii\n'\xe2'\n", (0, -1, None))]:
        with raises(SyntaxError) as caught:
            compile(source, "sample.py", "exec")
        equal((caught.error.lineno, caught.error.offset, caught.error.end_offset), place)


run_tests(globals())
