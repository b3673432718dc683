"""Code objects as libraries use them: taken apart and built again, marshalled, compared, and searched for names."""
import asyncio
import builtins
import dis
import io
import marshal
import modulefinder
import os
import pickle
import subprocess
import sys
import tempfile
import traceback
import types

from checks import equal, raises, run_tests

PARTS = """argcount posonlyargcount kwonlyargcount nlocals stacksize flags code consts names varnames filename name
    qualname firstlineno linetable exceptiontable freevars cellvars""".split()

SOURCE = '''
import math
def outer(a, /, b=2, *rest, c=3, **more):
    "Its docstring."
    def inner(step):
        nonlocal a
        a += step
        return a * b
    try:
        yield inner(c), [math.floor(n) for n in rest], sorted(more, reverse=True)
        yield 1 / 0
    except ZeroDivisionError as error:
        yield error.__traceback__.tb_lineno
    finally:
        b = None
class Point:
    __match_args__ = ("x",)
    x = 10**30, 1.5, 2j, b"\\xff", "é\\ud800", ...
    def __repr__(self):
        return super().__repr__()[:1]
match Point():
    case Point(x) if len(x) in {5, 6}:
        result = list(outer(1, 2, 3.5, k=0, l=0)), outer.__doc__, x, repr(Point())
'''
RESULT = [(8, [3], ["l", "k"]), 11], "Its docstring.", (10**30, 1.5, 2j, b"\xff", "é\ud800", ...), "<"


def rebuilt(code):
    parts = {name: getattr(code, "co_" + name) for name in PARTS}
    parts["consts"] = tuple(rebuilt(item) if isinstance(item, types.CodeType) else item for item in code.co_consts)
    return types.CodeType(*parts.values())


def result_of(code):
    namespace = {}
    exec(code, namespace)
    return namespace["result"]


def with_code(function, **changes):
    return types.FunctionType(function.__code__.replace(**changes), function.__globals__, closure=function.__closure__)


def test_copies_are_equal_and_run():
    original = compile(SOURCE, "sample.py", "exec")
    marshalled = [marshal.loads(marshal.dumps(original, version)) for version in (2, 4)]
    for copy in rebuilt(original), rebuilt(rebuilt(original)), *marshalled:
        equal(copy, original)
        equal(list(copy.co_positions()), list(original.co_positions()))
        equal(copy.co_filename, "sample.py")
        equal(result_of(copy), RESULT)


def test_a_large_module_survives():
    with open(traceback.__file__, "rb") as file:
        original = compile(file.read(), file.name, "exec")
    equal(marshal.loads(marshal.dumps([original, original])), [original, original])


def test_another_process_runs_marshalled_code():
    program = "import marshal, sys; exec(marshal.load(sys.stdin.buffer)); print(ascii(result))"
    done = subprocess.run([sys.executable, "-c", program], input=marshal.dumps(compile(SOURCE, "sample.py", "exec")),
                          stdout=subprocess.PIPE, check=True)
    equal(done.stdout.decode().strip(), ascii(RESULT))


def test_a_moved_copy_reports_its_own_lines():
    def fail():
        raise KeyError

    moved = marshal.loads(marshal.dumps(fail.__code__.replace(co_firstlineno=500, co_name="moved")))
    try:
        exec(moved)
    except KeyError as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
    equal((place.name, place.lineno, place.colno), ("moved", 501, 8))


def test_replacing_variables_and_kinds_of_parameters():
    scale = 10

    def subtract(a, b):
        return (a - b) * scale

    equal(with_code(subtract, co_varnames=("left", "right"))(right=1, left=3), 20)
    equal(with_code(subtract, co_freevars=("factor",)).__code__.co_freevars, ("factor",))
    by_keyword = with_code(subtract, co_argcount=1, co_kwonlyargcount=1, co_name="other")
    equal((by_keyword(3, b=1), by_keyword.__name__), (20, "other"))
    with raises(TypeError, "positional"):
        by_keyword(3, 1)
    with raises(TypeError, "positional-only"):
        with_code(subtract, co_posonlyargcount=2)(a=3, b=1)
    marker = object()
    longer = with_code(subtract, co_consts=(*subtract.__code__.co_consts, marker), co_names=("spare",))
    equal((longer(3, 1), longer.__code__.co_consts[-1], longer.__code__.co_names), (20, marker, ("spare",)))


def test_bad_parts():
    code = test_bad_parts.__code__
    for changes in {"co_nlocals": 99}, {"co_argcount": -1}, {"co_stacksize": -1}:
        with raises(ValueError):
            code.replace(**changes)
    for changes in {"co_code": "text"}, {"co_colour": 1}, {"co_varnames": (1,) * code.co_nlocals}:
        with raises((TypeError, SystemError)):
            code.replace(**changes)
    with raises(ValueError, "unmarshallable"):
        marshal.dumps(code.replace(co_consts=(*code.co_consts, len)))


def body(*lines, parameters="a, b"):
    module = compile("\n    ".join([f"def f({parameters}):", *lines]), "body.py", "exec")
    return module.co_consts[0]


def test_co_code_tells_bodies_apart():
    equal(body("return a - b").co_code, body("", "return x  -  y", parameters="x, y").co_code)
    different = ["return a - b", "return b - a", "return a + b", "return a.b", "return a(b)", "yield a", "pass"]
    equal(len({body(line).co_code for line in different}), len(different))


def test_empty_bodies_have_equal_co_code():
    for ending in "pass", "return", "return None":
        equal(body(ending).co_code, body("pass", parameters="").co_code)
        equal(body("'text'", ending).co_code, body("'text'", parameters="").co_code)


def test_co_lnotab():
    code = body("a()", *[""] * 300, "b(" + "a(), " * 100 + ")", "a()")
    offset, line, starts = 0, code.co_firstlineno, {}
    for offset_step, line_step in zip(code.co_lnotab[::2], memoryview(code.co_lnotab).cast("b")[1::2]):
        offset += offset_step
        line += line_step
        starts[offset] = line
    for offset, line in dis.findlinestarts(code):
        equal(starts.get(offset, code.co_firstlineno), line)


def test_a_tracer_tells_yields_from_returns_as_coverage_does():
    def tracer(frame, event, _):
        code, offset = frame.f_code.co_code, frame.f_lasti
        if frame.f_code.co_name not in ("plain", "items", "wait"):
            return None
        if event == "call":
            events.append("start" if code[offset + 1] == 0 else "resume")
        if event == "return":
            events.append("yield" if code[offset + 2:offset + 3] == bytes([dis.opmap["RESUME"]]) else "return")
        return tracer

    def plain():
        return len

    def items():
        yield plain()
        yield from [1]

    async def wait():
        await asyncio.sleep(0)

    events = []
    sys.settrace(tracer)
    list(items())
    list(wait().__await__())
    sys.settrace(None)
    equal(events, "start start return yield resume yield resume return start yield resume return".split())


def test_a_thrown_exception_is_at_a_yield():
    generator = (item for item in "ab")
    next(generator)
    try:
        generator.throw(KeyError())
    except KeyError as error:
        inner = error.__traceback__.tb_next
    equal(dis.opname[inner.tb_frame.f_code.co_code[inner.tb_lasti]], "YIELD_VALUE")


def test_instructions_name_what_code_uses():
    code = body("global g, h", "g = source.field", "del h", "import os.path", "from a import b", "a.x = a.call()")
    found = {(instruction.opname, instruction.argval) for instruction in dis.get_instructions(code)}
    expected = {("LOAD_GLOBAL", "source"), ("LOAD_ATTR", "field"), ("STORE_GLOBAL", "g"), ("DELETE_GLOBAL", "h"),
                ("IMPORT_NAME", "os.path"), ("IMPORT_FROM", "b"), ("LOAD_METHOD", "call"), ("STORE_ATTR", "x")}
    equal(expected - found, set())
    load = next(instruction for instruction in dis.Bytecode(code, first_line=11) if instruction.argval == "source")
    equal((load.opcode, load.starts_line, load.positions.col_offset), (dis.opmap["LOAD_GLOBAL"], 13, 8))


def test_the_running_call_is_found_by_its_offset():
    def calling_instruction(**_):
        frame = sys._getframe(1)
        instructions = list(dis.get_instructions(frame.f_code, show_caches=True))
        earlier = reversed(instructions[:frame.f_lasti // 2 + 1])
        return next(instruction for instruction in earlier if instruction.opname != "CACHE")

    found = calling_instruction(key=os.path.sep)
    equal((found.opname, found.positions.col_offset, found.positions.end_col_offset), ("CALL", 12, 48))


def test_modulefinder():
    files = {"main.py": "import one\ndef later():\n    from two import absent\n    import nowhere",
             "one.py": "from two import *", "two.py": "value = 1"}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            with open(os.path.join(folder, name), "w") as file:
                file.write(text)
        finder = modulefinder.ModuleFinder([folder])
        finder.run_script(os.path.join(folder, "main.py"))
    equal(sorted(finder.modules), ["__main__", "one", "two"])
    equal(sorted(finder.badmodules), ["nowhere"])
    equal(list(finder.modules["one"].globalnames), ["value"])


def test_open_is_that_of_io():
    assert builtins.open is io.open is pickle.loads(pickle.dumps(open))
    equal(open.__module__, "io")


run_tests(globals())
