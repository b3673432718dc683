"""Finalizers that misbehave, and classes that change under warm caches."""
import collections
import gc
import sys
import threading
import weakref

from checks import equal, raises, run_tests


def warm(function, *arguments):
    return [function(*arguments) for _ in range(200)][-1]


def test_a_weak_reference_from_a_finalizer_does_not_outlast_the_garbage():
    class Late:
        def __del__(self):
            found.append(repr(self.reference()))

    class Cyclic(tuple):
        __slots__ = ()

        def __del__(self):
            self[1].reference = weakref.ref(self[0])
            holder.clear()

    def function():
        pass

    found, holder = [], [Late()]
    function.__module__ = Cyclic((function, holder[0]))
    del function
    gc.collect()
    equal(len(found), 1)


def test_a_finalizer_resurrects_once():
    class Phoenix:
        def __del__(self):
            risen.append(self)

    for is_cyclic in False, True:
        risen, bird = [], Phoenix()
        bird.link = [bird] if is_cyclic else [None]
        del bird
        gc.collect()
        equal(len(risen[0].link), 1)
        risen.clear()
        gc.collect()
        equal(risen, [])


def test_finalizers_that_raise_block_or_collect():
    class Awkward:
        def __del__(self):
            thread = threading.Thread(target=gc.collect)
            thread.start()
            thread.join()
            gc.collect()
            raise KeyError

    seen = []
    sys.unraisablehook = lambda report: seen.append(report.exc_type)
    first, second = Awkward(), Awkward()
    first.link = first
    del first, second
    gc.collect()
    sys.unraisablehook = sys.__unraisablehook__
    equal(seen, [KeyError] * 2)


def test_a_finalizer_empties_what_is_releasing_it():
    class Wrecker:
        def __del__(self):
            container.clear()

    for make, operations in [(lambda: [Wrecker() for _ in range(9)], [
            "c.clear()", "del c[2:7]", "c[1:5] = [0]", "c[3] = 0", "del c[::2]", "c *= 0", "c[::3] = 1, 2, 3",
            "c.__init__()"
    ]), (lambda: {n: Wrecker()
                  for n in range(9)}, ["c.clear()", "del c[2]", "c[3] = 0", "c.update({1: 1, 2: 2})"]),
                             (lambda: {Wrecker()
                                       for _ in range(9)}, ["c.clear()", "c &= set()", "c.pop()", "c.__init__()"]), ]:
        for operation in operations:
            container = make()
            exec(operation, {"c": container})
            equal(len(list(container)), len(container))


def test_a_weak_callback_sees_no_dead_object():
    class Node:
        pass

    seen, one, other = [], Node(), Node()
    one.link, other.link = other, one
    references = [
        weakref.ref(each, lambda _: seen.extend(reference() for reference in references)) for each in (one, other)
    ]
    del one, other
    gc.collect()
    equal(seen, [None] * 4)


def test_class_and_bases_are_reassigned():
    class Left:
        side = "left"

        def name(self):
            return "left"

    class Right:
        side = property(lambda self: "right")

        def name(self):
            return "right"

    class Child(Left):
        def name(self):
            return super().name()

    def read(item):
        return item.side, item.name(), item.own

    plain, child = Left(), Child()
    plain.own = child.own = 1
    equal([warm(read, plain), warm(read, child)], [("left", "left", 1)] * 2)
    plain.__class__, Child.__bases__ = Right, (Right,)
    equal([warm(read, plain), warm(read, child)], [("right", "right", 1)] * 2)
    Right.own = property(lambda self: 2)
    equal(warm(read, child)[2], 2)
    del Right.own
    child.__dict__ = {"own": 3, "name": lambda: "mine"}
    equal(read(child), ("right", "mine", 3))
    with raises(TypeError, "layout"):
        plain.__class__ = type("Slotted", (), {"__slots__": ("a", "b")})


def test_one_site_sees_many_classes():
    def look(thing):
        return thing.real, thing.conjugate()

    things = [type("Kind", (), {"conjugate": lambda self, n=n: -n})() for n in range(600)]
    for number, thing in enumerate(things):
        setattr(thing, f"before{number % 3}" if number % 2 else "real", None)
        thing.real = number
    for _ in range(5):
        equal([look(thing) for thing in things], [(n, -n) for n in range(600)])
    type(things[0]).real = property(lambda self: "property")
    type(things[1]).conjugate = lambda self: "replaced"
    things[2].conjugate = lambda: "own"
    for _ in range(20):
        equal([look(thing) for thing in [*things[:5], 7]],
              [("property", 0), (1, "replaced"), (2, "own"), (3, -3), (4, -4), (7, 7)])


def test_fields_and_class_methods_through_an_instance():
    class Point(collections.namedtuple("Point", "x y")):
        kind = classmethod(lambda cls: cls)
        plain = staticmethod(lambda *given: given)

    class Sub(Point):
        pass

    def look(point):
        return point.y, point.kind(), point.plain()

    for kind in Point, Sub, Point:
        equal(warm(look, kind(1, 2)), (2, kind, ()))
    with raises(IndexError):
        look(tuple.__new__(Point, [1]))
    shadowing = Point(1, 2)
    shadowing.kind = int
    Point.y = Point.x
    equal(warm(look, shadowing), (1, 0, ()))


def test_a_method_removes_itself_and_its_class():
    def make():
        class Fleeting:
            def __init__(self, leaves):
                if leaves:
                    del type(self).__init__, type(self).value
                    self.__class__ = type("Other", (), {"value": 2})
                    gc.collect()

            value = property(lambda self: 1)
        return Fleeting

    def use(kind, leaves):
        return kind(leaves).value

    kind = make()
    equal((warm(use, kind, False), use(kind, True)), (1, 2))


def test_functions_and_globals_change_under_their_callers():
    space = {}
    exec("def callee(a=1): return a\ndef caller(): return len([callee()]) + callee()", space)
    equal(warm(space["caller"]), 2)
    space["callee"].__defaults__ = (5,)
    equal(space["caller"](), 6)
    space["callee"].__code__ = (lambda b: b * 2).__code__
    space["len"] = lambda _: 100
    equal(space["caller"](), 110)
    caller = space["caller"]
    space.clear()
    with raises(NameError):
        caller()


def test_a_return_that_is_overridden_lets_its_value_go():
    freed = []

    class Returned:
        def __del__(self):
            freed.append(len(freed))

    def by_break():
        for _ in range(1):
            try:
                return Returned()
            finally:
                break
        return len(freed)

    def by_continue():
        for _ in range(2):
            try:
                return Returned()
            finally:
                continue
        return len(freed)

    def by_return():
        try:
            return Returned()
        finally:
            return "other"

    def not_at_all():
        try:
            return Returned()
        finally:
            for _ in range(2):
                break

    equal([by_break(), by_continue(), by_return(), len(freed)], [1, 3, "other", 4])
    equal(type(not_at_all()), Returned)


def test_garbage_can_be_saved():
    class Node:
        def __del__(self):
            finalized.append(self.name)

    finalized = []
    gc.collect()
    node = Node()
    node.name, node.me = "first", node
    del node
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        equal(gc.get_debug(), gc.DEBUG_SAVEALL)
        gc.collect()
    finally:
        gc.set_debug(0)
    equal([(item.name, item.me is item) for item in gc.garbage if isinstance(item, Node)], [("first", True)])
    gc.garbage.clear()
    assert gc.collect() > 0
    equal((finalized, gc.garbage), (["first"], []))


def test_referents_include_numbers_and_strings():
    items = [1, 2.5, None, "a", "append", b"", []]
    for holder in items, tuple(items):
        equal(sorted(map(repr, gc.get_referents(holder))), sorted(map(repr, items)))
    equal(sorted(gc.get_referents({1: 2})), [1, 2])


run_tests(globals())
