"""Calls the native functions and methods with awkward arguments, and with each other's results. Any ordinary error will
do; a crash, a SystemError or a call that cannot be killed will not. usage: arguments.py [MODULE...] shows each call."""
import collections
import sys
import types

import csp
from checks import effort

# These act on the world outside the interpreter, or wait for it.
SKIPPED_MODULES = {"posix", "_posixsubprocess", "_socket", "_signal", "select", "fcntl", "termios", "resource", "pwd",
                   "grp", "_line_editor", "_thread", "atexit", "_pools", "mmap", "_sqlite3", "_ssl",
                   "_multiprocessing", "_posixshmem", "_ctypes"}
SKIPPED_NAMES = {
    "open", "open_code", "FileIO", "input", "print", "help", "breakpoint", "breakpointhook", "sleep", "exit", "quit",
    "__breakpointhook__", "tzset", "globals", "locals", "vars", "settrace", "setprofile", "spawn", "pmap", "go",
    "Group", "__getattr__", "__import__", "stdin", "stdout", "stderr", "__stdin__", "__stdout__", "__stderr__",
    "clock_settime", "clock_settime_ns"
}


def awkward_values():
    class Plain:
        pass

    class Liar:
        __len__ = __length_hint__ = __index__ = lambda self: 2**62
        __iter__ = lambda self: iter([1])  # noqa: E731

    def numbers(first=1):
        yield first

    async def later():
        yield

    try:
        raise KeyError(1)
    except KeyError as error:
        caught = error
    return [
        None, True, 0, 1, -1, 2, 7, 255, 1000, 2**31, -2**31, 2**50, 2**63 - 1, -2**63, 2**64, 10**40, 0.5, -1e308,
        float("inf"),
        float("nan"), 1j, "", "a", "b", "i", "utf-8", "strict", "é\0\ud800\U0010ffff", "%s{}", b"", b"abcdefgh",
        b"\xff\0" * 400,
        bytearray(b"abcdefgh"),
        memoryview(bytearray(16)), (), (1, ), (1, 2, 3), ("a", None), ((1, 2), ), (0, ) * 9, [], [3, 1, 2], [[]], {}, {
            "a": 1
        }, {
            1: 2
        }, {1},
        frozenset(),
        range(5),
        slice(None, None, -2),
        iter([1, 2]), Plain,
        Plain(),
        Liar(), int, type, object, KeyError, caught, caught.__traceback__, numbers,
        numbers(),
        later(), numbers.__code__, lambda *given, **named: given, lambda *given: None, ...
    ]


def exercise(module, name, seed, calls, shows, progress):
    """Reports its counts after each round, since a limit may end it at any time."""
    def pick(options):
        nonlocal seed
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        return options[(seed >> 33) % len(options)]

    def attempt(label, function, *first):
        places = [pick(range(len(values))) for _ in range(pick([0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5]))]
        if shows:
            report.write(f"{module}.{name} {label} {[(place, type(values[place]).__name__) for place in places]}\n")
        is_call = not label.startswith(("get ", "set ", "subclass"))
        counts["calls"] += is_call
        try:
            result = function(*first, *[values[place] for place in places])
        except SystemError:
            raise
        except BaseException:
            return None
        counts["returns"] += is_call
        return result

    report, subject, values = sys.stderr, getattr(__import__(module), name), awkward_values()
    sys.stdout = sys.stderr = None
    made = [value for value in values if type(value) is subject]
    for _ in range(calls):
        counts = {"rounds": 1, "calls": 0, "returns": 0}
        if isinstance(subject, type):
            kind = pick([subject, attempt("subclass", lambda *_: type("Sub", (subject,), {})) or subject])
            made += [attempt("call", kind), attempt("new", kind.__new__, kind)]
        else:
            made.append(attempt("call", subject))
        made = [each for each in made if each is not None][-9:]
        for _ in range(6 if made else 0):
            target = pick(made)
            own = type(target)  # isinstance would ask a proxy, which may be dead
            if issubclass(own, (types.ModuleType, types.FrameType)) or target is sys.modules:
                continue
            attribute = pick(dir(type if issubclass(own, type) else own))
            method = attempt("get " + attribute, lambda *_: getattr(target, attribute))
            if callable(method):
                result = attempt(f"{type(target).__name__}.{attribute}", method)
                made += [result] if pick([0, 0, 1]) else []
            else:
                attempt("set " + attribute, lambda *given: setattr(target, attribute, *given)
                        if given else delattr(target, attribute))
            values[pick(range(-3, 0))] = target if pick([0, 0, 0, 1]) else values[-1]
        progress.send(counts)


def subjects():
    for module in sys.argv[1:] or [*sorted(set(sys.builtin_module_names) - SKIPPED_MODULES), "types"]:
        for name, subject in vars(__import__(module)).items():
            if isinstance(subject, (type, types.BuiltinFunctionType)) and name not in SKIPPED_NAMES:
                yield module, name


def cover(module, name, seed, time_limit):
    progress = csp.Channel(ROUNDS)
    handle = csp.spawn(exercise, module, name, seed, ROUNDS, len(sys.argv) > 1, progress,
                       memory_limit=30 << 20, time_limit=time_limit)
    try:
        handle.join(timeout=60)
    except (csp.Stopped, MemoryError):
        pass
    except BaseException as error:
        error.add_note(f"in {module}.{name}")
        raise
    progress.close()
    covered = collections.Counter()
    for counts in progress:
        covered.update(counts)
    return covered


def cover_enough(module, name, seed):
    """A call that never ends, or a slow machine, may cut a run short. Others follow, with more time each."""
    covered = collections.Counter()
    for retry in range(MOST_RUNS):
        covered += cover(module, name, seed + retry * 10**6, time_limit=0.3 * (retry + 1))
        if covered["rounds"] >= ROUNDS // 5:
            return covered
    raise AssertionError(f"{module}.{name} was hardly called: {covered}")


ROUNDS = max(5, min(effort(150), 150))
MOST_RUNS = 12
total = collections.Counter()
for number, (module, name) in enumerate(subjects()):
    for seed in range(max(1, effort(2))):
        total += cover_enough(module, name, seed * 1000 + number)
    total["subjects"] += 1
print(dict(total))
assert total["subjects"] >= (1 if sys.argv[1:] else 650), total
assert total["calls"] >= total["subjects"] * ROUNDS // 2, total
# Calls that all fail at their argument checks would test little.
assert sys.argv[1:] or total["returns"] >= total["calls"] // 25, total
