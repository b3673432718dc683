"""When the two pools encode a function and its globals, and what their workers then see."""
import functools
import gc
import threading
import types
import weakref
from concurrent.futures import InterpreterPoolExecutor

import csp
from checks import equal, raises, run_tests


class Counted:
    """Counts its encodings, and arrives as a list."""

    def __init__(self, *items):
        self.items, self.encodings = list(items), 0

    def __reduce__(self):
        self.encodings += 1
        return list, (self.items, )


table = Counted()
factor = 1


def look_up(index):
    return table[index]


def scaled(n):
    return n * factor


def indirectly(n):
    return OPERATIONS["scale"](n)


OPERATIONS = {"scale": scaled}


def in_both_pools(test):
    def run():
        for kind in csp.Pool, InterpreterPoolExecutor:
            with kind(1) as pool:
                test(pool, lambda *call: pool.submit(*call).result())
    return run


@in_both_pools
def test_globals_are_encoded_once(pool, call):
    global table
    for make_job in (lambda n: (look_up, n), lambda n: (functools.partial(look_up, n), ),
                     lambda n: (lambda: table[n], ), lambda n: (lambda *, index=n: look_up(index), )):
        table = Counted("a", "b", "c")
        equal([call(*make_job(n)) for n in range(3)], ["a", "b", "c"])
        equal(table.encodings, 1)


@in_both_pools
def test_a_closure_is_encoded_once_until_it_is_rebound(pool, call):
    def read(index):
        return rows[index]

    rows = first = Counted(1, 2)
    equal((list(pool.map(read, [0, 1, 0])), first.encodings), ([1, 2, 1], 1))
    rows = Counted(3)
    equal(call(read, 0), 3)


@in_both_pools
def test_a_rebound_global_is_seen_and_a_changed_one_is_not(pool, call):
    global table, factor
    table = ["old"]
    equal(call(look_up, 0), "old")
    table[0] = "changed"
    equal(call(look_up, 0), "old")
    table = ["new"]
    equal(call(look_up, 0), "new")
    for factor in 2, 3:
        equal([call(scaled, 1), call(indirectly, 1), call(lambda: factor)], [factor] * 3)


@in_both_pools
def test_rebinding_is_seen_through_whatever_crosses_by_value(pool, call):
    global factor

    class Scaler:
        def apply(self, n):
            return scaled(n)

    source = "def scaled(n): return n * factor"
    module, names = types.ModuleType("made_by_hand"), {"__name__": "functools"}
    exec(source, vars(module))
    exec(source, names)
    jobs = [functools.lru_cache(scaled), lambda n: Scaler().apply(n), lambda n: module.scaled(n), names["scaled"]]
    for factor in 2, 3:
        module.factor = names["factor"] = factor
        equal([call(job, factor) for job in jobs], [factor * factor] * 4)


@in_both_pools
def test_a_global_that_returns_to_its_old_value(pool, call):
    global factor
    factor = 1
    equal(call(indirectly, 1), 1)
    factor = 2
    equal(call(functools.reduce, lambda _, n: scaled(n), [1], 0), 2)
    factor = 1
    equal(call(indirectly, 1), 1)


@in_both_pools
def test_the_snapshot_is_taken_by_submit(pool, call):
    global factor
    gate = csp.Channel(1)
    pool.submit(gate.recv)
    jobs = []
    for factor in range(3):
        jobs.append(pool.submit(scaled, 1))
    gate.send(None)
    equal([job.result() for job in jobs], [0, 1, 2])


@in_both_pools
def test_a_nested_function_arrives_whole(pool, call):
    def count_down(n, step=1, *, last="end"):
        """Counts."""
        return count_down(n - step) if n else (last, count_down.tag, count_down.__doc__, scaled(0))

    count_down.tag = "tag"
    equal(call(count_down, 3), ("end", "tag", "Counts.", 0))


@in_both_pools
def test_other_callables_are_copied_for_each_job(pool, call):
    items = []
    count = items.__len__
    equal(call(count), 0)
    items.append(1)
    equal(call(count), 1)


def test_a_map_encodes_any_callable_once():
    class Model:
        def __init__(self):
            self.rows = Counted(4, 5)

        def predict(self, index):
            return self.rows[index]

    model = Model()
    with csp.Pool(2) as pool:
        equal(list(pool.map(model.predict, [0, 1, 0])), [4, 5, 4])
        equal(sorted(pool.map_unordered(functools.partial(Model.predict, model), [0, 1, 0])), [4, 4, 5])
        equal(model.rows.encodings, 2)
        model.rows = threading.Lock()
        results = pool.map(model.predict, [0])
        with raises(csp.NotShareableError, "rows"):
            next(results)


def test_a_snapshot_goes_with_its_function():
    def closure_over(value):
        return lambda: len(value.items)

    class Holder:
        items = ()

    with csp.Pool(1) as pool:
        held = Holder()
        watch = weakref.ref(held)
        equal(pool.submit(closure_over(held)).result(), 0)
        del held
        gc.collect()
        assert watch() is None
        many = [closure_over(Holder()) for _ in range(300)]
        equal([pool.submit(each).result() for each in many + many[:5]], [0] * 305)


run_tests(globals())
