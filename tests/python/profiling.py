"""What a profiler and a finalizer are told about the running program."""
import io
import sys
import types

from checks import equal, raises, run_tests


def native_events(function):
    """The events for built-in functions while it runs, as "event name"."""
    events = []

    def note(frame, event, argument):
        if event.startswith("c_") and argument is not sys.setprofile:
            assert isinstance(argument, types.BuiltinFunctionType), argument
            events.append(f"{event} {argument.__name__}")

    sys.setprofile(note)
    try:
        function()
    finally:
        sys.setprofile(None)
    return events


def whole_calls(*names):
    return [f"{event} {name}" for name in names for event in ("c_call", "c_return")]


def test_every_form_of_call_is_reported():
    def calls():
        items = [2, 1]
        len(items)
        items.append(3)
        list.append(items, 4)
        bound = items.pop
        bound()
        sorted(items, reverse=True)
        items.sort(reverse=True)
        max(*items)
        min(*items, **{"key": None})
        isinstance(items, list)
        {}.get(1)
        dict.fromkeys(items)
        types.MethodType(len, items)()

    names = "len append append pop sorted sort max min isinstance get fromkeys len".split()
    for _ in range(3):
        equal(native_events(calls), whole_calls(*names))


def test_types_operators_and_calls_from_native_code_are_not():
    def calls():
        int("1")
        type(1)
        (1).__add__(2)
        list(map(abs, [1, 2]))

    equal(native_events(calls), [])


def test_a_method_is_shown_bound():
    seen, items = [], []
    sys.setprofile(lambda frame, event, argument: seen.append((frame.f_code.co_name, argument)))
    items.append(1)
    sys.setprofile(None)
    equal(seen[0][0], "test_a_method_is_shown_bound")
    assert seen[0][1].__self__ is items


def test_a_failure_is_reported_and_goes_on():
    def fail():
        try:
            len(1)
        except TypeError:
            abs(1)

    equal(native_events(fail), ["c_call len", "c_exception len"] + whole_calls("abs"))


def test_with_shows_only_the_exit():
    def use():
        with io.StringIO():
            pass

    equal(native_events(use), whole_calls("__exit__"))


def test_a_profiler_that_raises_stops_the_call_and_is_removed():
    def refuse(frame, event, argument):
        if event == "c_call":
            raise KeyError("no")

    items = []
    with raises(KeyError):
        sys.setprofile(refuse)
        items.append(1)
    equal(items, [])
    equal(sys.getprofile(), None)


def test_the_profile_module_counts_built_ins():
    import profile
    profiler = profile.Profile()
    profiler.runcall(lambda: [len("") for _ in range(5)])
    profiler.create_stats()
    equal([counts[0] for (_, _, name), counts in profiler.stats.items() if name == "len"], [5])


class Noisy:
    lines = []

    def __del__(self):
        frame = sys._getframe(1)
        self.lines.append(frame.f_lineno - frame.f_code.co_firstlineno)


def test_a_finalizer_sees_the_line_that_let_go():
    def let_go(holder, items):
        global kept
        value, kept, cell, holder.field, items[0], pair, counter = (Noisy() for _ in range(7))
        other = 1
        value = other
        kept = other
        cell = other
        holder.field = other
        items[0] = other
        pair, value = (other, value)  # noqa: F841
        for counter in range(1):
            pass
        return lambda: cell

    class Holder:
        pass

    for _ in range(3):  # the later rounds run on filled caches
        Noisy.lines.clear()
        let_go(Holder(), [None])
        equal(Noisy.lines, [4, 5, 6, 7, 8, 9, 10])


run_tests(globals())
