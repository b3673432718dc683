"""Native modules, in the ways that CPython's own suite leaves out or that conformance/ does not run."""
import array
import ast
import collections
import dataclasses
import inspect
import io
import itertools
import math
import os
import pickle
import queue
import re
import shutil
import signal
import sys
import tempfile
import threading
import warnings

from checks import equal, raises, run_tests


def test_a_released_lock_is_not_locked_even_with_a_waiter():
    lock, waiting = threading.Lock(), threading.Event()
    lock.acquire()
    thread = threading.Thread(target=lambda: (waiting.set(), lock.acquire()))
    thread.start()
    waiting.wait()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    lock.release()
    was_locked = lock.locked()
    sys.setswitchinterval(interval)
    thread.join()
    equal((was_locked, lock.locked()), (False, True))


def test_a_signal_handler_ends_the_wait_that_it_interrupted():
    lock, items = threading.Lock(), queue.SimpleQueue()
    lock.acquire()
    for end, wait in (lock.release, lock.acquire), (lambda: items.put(True), items.get):
        before = signal.signal(signal.SIGALRM, lambda *_: end())
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        equal(wait(timeout=60), True)
        signal.signal(signal.SIGALRM, before)


def test_encodings():
    for name, text, encoded in [("shift_jis", "a日本", b"a\x93\xfa\x96{"), ("gbk", "中", b"\xd6\xd0"),
                                ("euc_kr", "한", b"\xc7\xd1"), ("big5", "中", b"\xa4\xa4"),
                                ("utf-7", "a+é-\U0001f600.", b"a+-+AOk--+2D3eAA.")]:
        equal((text.encode(name), encoded.decode(name)), (encoded, text))
        equal(io.TextIOWrapper(io.BytesIO(encoded * 9000), name).read(), text * 9000)
    equal((b"a\xd6".decode("gbk", "replace"), "\U0001f600".encode("gbk", "replace")), ("a\ufffd", b"?"))


def test_a_buffered_reader_takes_any_stream():
    equal(io.BufferedReader(io.BytesIO(b"one\ntwo")).readlines(), [b"one\n", b"two"])


def test_slots_and_signatures_as_the_library_probes_them():
    @dataclasses.dataclass
    class Slotted:
        __slots__ = ("x",)
        x: int

    equal(str(inspect.signature(Slotted)), "(x: int) -> None")
    with raises(AttributeError, "readonly"):
        equal.__globals__ = {}


def test_keywords_go_to_whichever_of_new_and_init_takes_them():
    class Tagged(tuple):
        def __init__(self, items, tag):
            self.tag = tag

    equal(Tagged([1], tag=2).tag, 2)
    with raises(TypeError):
        tuple([1], tag=2)


def test_a_global_statement_reaches_the_top_level():
    names, own = {}, {}
    exec("x = 1\ndef f():\n global x\n return x\ny = f()", names, own)
    equal((names["x"], own["y"]), (1, 1))


def test_a_warning_names_its_caller():
    def old():
        warnings.warn("old", DeprecationWarning, 2)

    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("default")
        line = [old() or sys._getframe().f_lineno for _ in range(3)][0]
    equal([(warning.filename, warning.lineno) for warning in seen], [(__file__, line)])


def test_tee_cannot_be_entered_twice():
    def source():
        yield next(second)

    first, second = itertools.tee(source())
    with raises(RuntimeError, "re-enter"):
        next(first)


def test_substituting_a_bytearray():
    equal(re.sub(b"a", bytearray(b"[a]"), b"ab"), b"[a]b")


def test_facts_about_the_system():
    assert shutil.disk_usage(".").total > 0 and os.sysconf("SC_PAGESIZE") >= 4096 and "json" in sys.stdlib_module_names


def test_a_misdeclared_encoding():
    with raises(SyntaxError, "BOM"):
        compile(b"\xef\xbb\xbf# coding: latin-1\n", __file__, "exec")


def test_thread_pools_and_scheduling():
    from multiprocessing.pool import ThreadPool
    with ThreadPool(2) as pool:
        equal(pool.map(abs, [-1, -2]), [1, 2])
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    equal(os.sched_getaffinity(0), {min(cores)})
    os.sched_setaffinity(0, cores)
    equal(os.nice(0), os.getpriority(os.PRIO_PROCESS, 0))


def test_a_view_of_two_dimensions():
    view = memoryview(bytearray(range(6))).cast("B", (2, 3))
    view[1, -1] = 9
    equal((len(view), view.shape, view.strides, view[0, 1]), (2, (2, 3), (3, 1), 1))
    equal((view.tolist(), view[1:].tolist()), ([[0, 1, 2], [3, 4, 9]], [[3, 4, 9]]))
    with raises(TypeError, "product(shape)"):
        memoryview(bytes(6)).cast("B", (2, 2))


def test_a_tracer_sees_only_the_lines_that_ran():
    def subject(flag):
        while True:
            try:
                if flag:
                    break
                else:
                    flag = 1
            finally:
                flag += 1

    def note(frame, event, _):
        lines.append(frame.f_lineno - subject.__code__.co_firstlineno)
        return note

    lines = []
    sys.settrace(note)
    subject(0)
    sys.settrace(None)
    equal(lines, [0, 1, 2, 3, 6, 8, 1, 2, 3, 4, 8, 8])


def test_equal_keys_in_a_mapping_pattern():
    for other in "0.0", "False":
        with raises(SyntaxError, "duplicate key"):
            compile(f"match x:\n case {{0: _, {other}: _}}: pass", "pattern", "exec")


def test_a_blocked_write_says_how_much_it_took():
    class Narrow(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            part = bytes(data[:min(room)])
            room[0] -= len(part)
            arrived.extend(part)
            return len(part) or None

    message, arrived, room = bytes(range(200)), bytearray(), [0]
    with io.BufferedWriter(Narrow(), 16) as writer:
        rest = message
        while rest:
            room[0] = 7
            try:
                rest = rest[writer.write(rest[:30]):]
            except BlockingIOError as error:
                rest = rest[error.characters_written:]
        room[0] = len(message)
    equal(bytes(arrived), message)


def test_a_text_position_between_lines_is_a_byte_offset():
    for ending in b"\n", b"\r\n":
        lines = [text.encode() + ending for text in ["a", "déjà", "€ 🙂", ""] * 1000]
        file = io.TextIOWrapper(io.BytesIO(b"".join(lines)), "utf-8")
        equal([file.readline() and file.tell() for _ in lines], list(itertools.accumulate(map(len, lines))))


def test_a_newline_decoder_takes_its_state_back():
    first, second = io.IncrementalNewlineDecoder(None, True), io.IncrementalNewlineDecoder(None, True)
    equal((first.decode("a\r"), first.getstate()), ("a", (b"", 1)))
    second.setstate(first.getstate())
    equal(second.decode("b"), "\nb")


def test_a_file_that_fails_to_open_leaves_the_descriptor_open():
    class Nameless(io.FileIO):
        name = property()

    with open(os.devnull, "rb") as file:
        with raises(AttributeError):
            Nameless(file.fileno())
        equal(file.read(), b"")


def test_reading_a_raw_file_to_its_end():
    class Framed(io.FileIO):
        def read(self, size=-1):
            return b"<" + super().read(size) + b">"

    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(data := bytes(range(256)) * 999)
        for start in 0, 7, len(data), len(data) + 9:
            with Framed(file.name) as framed:
                framed.seek(start)
                equal(framed.read(), b"<" + data[start:] + b">")
    with open("/proc/self/smaps", "rb", buffering=0) as file:  # its size is given as 0
        assert file.readall().endswith(b"\n") and file.read(1) == b""


def test_listing_a_large_or_removed_folder():
    with tempfile.TemporaryDirectory() as folder:
        names = {f"{number}é" * (number % 40 + 1) for number in range(500)}
        for name in names:
            os.mkdir(f"{folder}/{name}")
        equal(set(os.listdir(folder)), names)
        descriptor = os.open(folder, os.O_RDONLY)
    equal(os.listdir(descriptor), [])
    os.close(descriptor)


def test_a_deque_that_grows_at_its_last_item():
    items = collections.deque([1])
    with raises(RuntimeError, "deque mutated during iteration"):
        for item in items:
            items.append(item)


def test_tiny_hexadecimal_floats_round_to_nearest():
    for mantissa in range(2**56 - 64, 2**56 + 64):
        for exponent in -1077, -1078, -1079, -1100, -1130, -1131, -1132:
            equal(float.fromhex(f"-{mantissa:#x}p{exponent}"), -mantissa / 2**-exponent)


def test_a_tree_with_a_wrong_context_is_refused():
    for source, context, message in ("x = 1", ast.Load, "have Store"), ("x", ast.Del, "have Load"), \
                                    ("del (x,)", ast.Store, "have Del"):
        tree = ast.parse(source)
        next(node for node in ast.walk(tree) if isinstance(node, ast.Name)).ctx = context()
        with raises(ValueError, message):
            compile(tree, "tree", "exec")


def test_any_blank_may_surround_a_number():
    equal(complex("\N{EM SPACE}(\N{EN SPACE}1+1j ) "), 1 + 1j)


def test_counting_elements():
    class Doubling(collections.Counter):
        def get(self, key, default=None):
            return 2 * super().get(key, default)
    counts = collections.Counter({"a": 2**50 - 1, "b": 0.5})
    counts.update("aabc")
    equal(dict(counts), {"a": 2**50 + 1, "b": 1.5, "c": 1})
    equal(dict(Doubling("aaa")), {"a": 7})
    ordered = collections.OrderedDict()
    collections._count_elements(ordered, "bab")
    equal(list(ordered.items()), [("b", 2), ("a", 1)])


def test_templates_of_substitutions():
    equal(re.subn(r"(?P<first>\w)(x)?(\w)", r"\3\2\g<first>\n\g<0>", "ab cxd"), ("ba\nab dxc\ncxd", 2))
    equal(re.sub(rb"(a)|b", rb"[\1]", bytearray(b"ab")), b"[a][]")
    with raises(re.error, "invalid group reference 2"):
        re.sub("(a)", r"\2", "")
    with raises(TypeError):
        re.sub("(a)", rb"-\1", "a")


def test_hexadecimal_in_groups():
    for size in range(8):
        data = bytes(range(250, 250 - size, -1))
        for group in -3, -1, 0, 2, 9:
            equal(data.hex(":", group).replace(":", ""), "".join(f"{byte:02x}" for byte in data))
    equal((b"abcde".hex("-", 2), b"abcde".hex(b"-", -2), b"a".hex("-")), ("61-6263-6465", "6162-6364-65", "61"))


def test_translating():
    table = {ord("a"): "b", ord("b"): None, ord("c"): 0x20ac, ord("d"): "dd", ord("e"): 0, 0xe9: "e"}
    equal(("abcdef" * 2).translate(table), "b€dd\0f" * 2)
    equal(("éabé" * 2).translate(table), "ebe" * 2)


def test_counting_choices_round_64_bits():
    row = [1]
    for n in range(1, 75):
        row = [left + right for left, right in zip([0, *row], [*row, 0])]
        equal([math.comb(n, k) for k in range(n + 1)], row)
        equal([math.perm(n, k) for k in range(n + 1)], [math.prod(range(n, n - k, -1)) for k in range(n + 1)])
        equal(math.factorial(n), math.prod(range(1, n + 1)))


def test_arrays_are_pickled_as_bytes():
    for code in "bBhHiIlLqQfd":
        numbers = array.array(code, [1, 2])
        equal(numbers.__reduce_ex__(3)[1][3], numbers.tobytes())
        equal(pickle.loads(pickle.dumps(numbers)), numbers)
    equal(pickle.loads(pickle.dumps(array.array("u", "é\U0001f600"))).tounicode(), "é\U0001f600")


run_tests(globals())
