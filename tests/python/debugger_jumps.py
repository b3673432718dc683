"""A trace function moves a frame to another line by setting f_lineno, and is told what a debugger's `next` needs."""
import random
import sys
import warnings
import weakref

from checks import effort, equal, raises, run_tests


class Manager:
    def __init__(self, notes, name):
        self.notes, self.name = notes, name

    def __enter__(self):
        self.notes.append(f"enter {self.name}")

    def __exit__(self, *details):
        self.notes.append(f"exit {self.name}")


def define(body):
    """The lines of the body count from 1."""
    names = {"Manager": Manager, "sys": sys}
    exec("def f(notes):\n" + "".join(f" {line}\n" for line in body.split("\n")), names)
    return names["f"]


def run_with_jump(function, source, target, then=lambda: None):
    """Jumps once. A refusal is noted, and the function then goes on as it would have."""
    notes = []

    def tracer(frame, event, argument):
        if event == "line" and frame.f_code is function.__code__ and frame.f_lineno == source + 1:
            sys.settrace(None)
            try:
                frame.f_lineno = target + 1
            except ValueError as error:
                notes.append(str(error))
            then()
        return tracer

    sys.settrace(tracer)
    try:
        function(notes)
    finally:
        sys.settrace(None)
    return notes


def jump(body, source, target):
    return run_with_jump(define(body), source, target)


def test_plain_jumps():
    body = "notes += [1]\nnotes += [2]\n# nothing\nnotes += [4]"
    equal(jump(body, 1, 3), [4])
    equal(jump(body, 4, 2), [1, 2, 2, 4])
    equal(jump(body, 4, 5), [1, 2, "line 6 comes after the current code block", 4])


def test_loops():
    body = "for i in 'ab':\n notes += [i]\n notes += [3]\nnotes += [4]"
    equal(jump(body, 3, 4), ["a", 4])
    equal(jump(body, 3, 1), ["a", "a", 3, "b", 3, 4])
    equal(jump(body, 4, 2)[-2:], ["can't jump into the body of a for loop", 4])
    equal(jump("for i in 'ab':\n for j in 'cd':\n  notes += [j]\n notes += [i]", 3, 4), ["a", "c", "d", "b"])


def test_managers_are_not_told():
    body = "with Manager(notes, 'a'):\n notes += [2]\nwith Manager(notes, 'b'):\n notes += [4]\nnotes += [5]"
    equal(jump(body, 2, 5), ["enter a", 5])
    equal(jump(body, 2, 4), ["enter a", 4, "exit a", 5])


def test_leaving_a_handler_restores_the_outer_exception():
    body = "try:\n 1 / 0\nexcept Exception:\n try:\n  [][0]\n except Exception:\n  pass\n notes += [sys.exception()]"
    body += "\nnotes += [sys.exception()]"
    equal([type(note) for note in jump(body, 7, 8)], [ZeroDivisionError, type(None)])
    equal(jump(body, 7, 9), [None])
    equal(jump(body, 1, 7)[0], "can't jump into an 'except' block as there's no exception")


def test_finally_keeps_its_exception():
    with raises(ZeroDivisionError):
        jump("try:\n 1 / 0\nfinally:\n notes += [4]\n notes += [5]", 4, 5)


def test_what_is_left_is_let_go():
    function = define("for i in notes.append(0) or make():\n pass\nnotes += [alive() is None]")

    def make():
        made = (i for i in "ab")
        function.__globals__["alive"] = weakref.ref(made)
        return made

    function.__globals__["make"] = make
    equal(run_with_jump(function, 2, 3), [0, True])


def test_only_a_tracer_may_jump():
    with raises(ValueError):
        sys._getframe().f_lineno = 1
    with raises(AttributeError):
        del sys._getframe().f_lineno


def random_block(chance, depth):
    forms = ["for i in [1, 2]:\n@", "with Manager(notes, 0):\n@", "try:\n@\nfinally:\n@", "if x:\n@\nelse:\n@",
             "try:\n 1 / 0\nexcept Exception as e:\n@", "try:\n [][0]\nexcept* Exception:\n x = 2",
             "match [x]:\n case [y]:\n  x = y", "try:\n return [x]\nfinally:\n@",
             "for (\n i) in [*'a',\n x]:\n@"]
    simple = ["x = 1", "y = [x]", "notes.append(\n [*'ab',\n x])", "y = {\n 1: x,\n **{}}", "pass"]
    lines = []
    for _ in range(2):
        first, *others = chance.choice(forms if depth and chance.random() < 0.7 else simple).split("@")
        for other in others:
            first += "\n".join(" " + line for line in random_block(chance, depth - 1)) + other
        lines += first.split("\n")
    return lines


def test_no_jump_does_harm():
    if sys.implementation.name == "cpython":  # where some do
        return
    chance = random.Random(5)
    made = 0

    def fail():
        raise KeyError

    for _ in range(effort(40)):
        lines = ["x = 0", *random_block(chance, 3)]
        function = define("\n".join(lines))
        for _ in range(40):
            source, target = chance.randrange(len(lines)) + 1, chance.randrange(len(lines)) + 1
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                try:
                    notes = run_with_jump(function, source, target, chance.choice([fail, int, int]))
                    made += not any("jump" in str(note) or "stacks" in str(note) for note in notes)
                except (KeyError, ZeroDivisionError, IndexError, UnboundLocalError, ExceptionGroup):
                    pass
            assert sys.exception() is None, (lines, source, target)
    assert made > effort(100)


def events_of(function):
    events = []

    def tracer(frame, event, argument):
        if event == "exception":
            events.append((frame.f_code.co_name, repr(argument[1])))
        elif event != "line":
            events.append((frame.f_code.co_name, event))
        return tracer

    sys.settrace(tracer)
    function()
    sys.settrace(None)
    return events


def test_the_end_of_a_generator_is_an_event():
    def inner():
        return 7
        yield

    def outer():
        for _ in inner():
            pass

    equal(events_of(outer)[1:-1], [("inner", "call"), ("inner", "return"), ("outer", "StopIteration(7)")])


def test_closing_a_generator_is_a_call():
    def numbers():
        yield 1

    started = numbers()
    next(started)
    equal(events_of(started.close), [("numbers", "call"), ("numbers", "GeneratorExit()"), ("numbers", "return")])


def test_call_tracing():
    seen = []

    def nested():
        pass

    def debug():
        sys.settrace(tracer)
        nested()

    def tracer(frame, event, argument):
        seen.append(frame.f_code.co_name)
        if len(seen) == 1:
            nested()
            sys.call_tracing(debug, ())

    sys.settrace(tracer)
    (lambda: None)()
    sys.settrace(None)
    equal(seen.count("nested"), 1)


run_tests(globals())
