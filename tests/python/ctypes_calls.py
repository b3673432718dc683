"""Calls through ctypes and back, against what a C compiler makes of the same declarations."""
import ctypes.util
import errno
import random
import signal
import sys
import threading
from ctypes import (CDLL, CFUNCTYPE, POINTER, ArgumentError, Structure, byref, c_byte, c_char_p, c_double, c_float,
                    c_int, c_long, c_longdouble, c_short, c_size_t, c_void_p, create_string_buffer, py_object, sizeof)

import foreign
from checks import effort, equal, raises, run_tests

SCALARS = {"signed char": c_byte, "short": c_short, "int": c_int, "long": c_long, "float": c_float, "double": c_double}
SOURCE = r"""
#include <pthread.h>
int counter = 7;
long double halve(long double number) { return number / 2; }
long widen(signed char (*narrow)(void)) { return narrow(); }
void split(double number, int* whole, double* rest) { *whole = number; *rest = number - *whole; }
static void* visit(void* callback) { return (void*)((long (*)(long))callback)(20); }
long from_thread(long (*callback)(long)) {
    pthread_t thread;
    void* result;
    pthread_create(&thread, 0, visit, callback);
    pthread_join(thread, &result);
    return (long)result;
}
"""


def random_record(generator, name):
    """Gives a structure, and C that passes one to a callback, changes its last field and returns it."""
    names = generator.choices(list(SCALARS), [1, 1, 1, 1, 3, 3], k=generator.choice([1, 2, 2, 3, 4, 12]))
    kind = type(name, (Structure,), {"_fields_": [(f"f{index}", SCALARS[each]) for index, each in enumerate(names)]})
    members = "".join(f"{each} f{index};" for index, each in enumerate(names))
    return kind, f"""typedef struct {{ {members} }} {name};
        {name} pass_{name}(int step, {name} value, void (*look)(double, {name})) {{
            look(0.5, value); value.f{len(names) - 1} += step; return value; }}"""


generator = random.Random(1)
RECORDS = dict(random_record(generator, f"R{index}") for index in range(effort(30)))
library = foreign.build(SOURCE + "\n".join(RECORDS.values()))
libc = CDLL("libc.so.6", use_errno=True)


def contents(record):
    return [getattr(record, name) for name, _ in record._fields_]


def test_structures_by_value():
    for kind in RECORDS:
        seen = []
        look = CFUNCTYPE(None, c_double, kind)(lambda first, value: seen.append((first, contents(value))))
        function = library[f"pass_{kind.__name__}"]
        function.restype = kind
        given = kind(*range(1, len(kind._fields_) + 1))
        before = contents(given)
        equal(contents(function(50, given, look)), before[:-1] + [before[-1] + 50])
        equal((seen, contents(given)), ([(0.5, before)], before))


def test_undeclared_arguments():
    text = create_string_buffer(80)
    libc.snprintf(text, sizeof(text), b"%d %s %ls %.1f %p", -3, b"bytes", "wide", c_double(2.5), None)
    equal(text.value, b"-3 bytes wide 2.5 (nil)")
    with raises(ArgumentError, "argument 1: TypeError: Don't know how to convert parameter 1"):
        libc.abs(1.5)
    with raises(ArgumentError, "int too long to convert"):
        libc.abs(1 << 64)


def test_declared_arguments():
    class Name:
        _as_parameter_ = b"four"

    length = CFUNCTYPE(c_size_t, c_char_p)(("strlen", libc))
    equal([length(b"abc"), length(Name()), length(create_string_buffer(b"ab", 9))], [3, 4, 2])
    with raises(ArgumentError, "argument 1: TypeError: wrong type"):
        length("text")
    with raises(TypeError, "takes at least 1 argument (0 given)"):
        length()
    equal(CFUNCTYPE(c_longdouble, c_longdouble)(("halve", library))(3), 1.5)


def test_results_are_checked():
    function = libc["abs"]
    function.restype = str
    function.errcheck = lambda result, called, arguments: (result, called is function, arguments)
    equal(function(-4), ("4", True, (-4,)))


def test_output_parameters():
    prototype = CFUNCTYPE(None, c_double, POINTER(c_int), POINTER(c_double))
    split = prototype(("split", library), ((1, "number", 1.5), (2, "whole"), (2, "rest")))
    equal([split(), split(number=3.25)], [(1, 0.5), (3, 0.25)])
    with raises(TypeError, "call takes exactly 1 arguments (2 given)"):
        split(1, 2)


def test_symbols():
    equal(c_int.in_dll(library, "counter").value, 7)
    with raises(AttributeError, "undefined symbol: absent"):
        library.absent
    with raises(OSError, "libabsent.so: cannot open shared object file"):
        CDLL("libabsent.so")
    equal(ctypes.util.find_library("c"), "libc.so.6")


def test_errno_belongs_to_the_thread():
    equal((libc.close(-1), ctypes.get_errno()), (-1, errno.EBADF))
    seen = []
    thread = threading.Thread(target=lambda: seen.append(ctypes.set_errno(1)))
    thread.start()
    thread.join()
    equal((seen, ctypes.get_errno()), ([0], errno.EBADF))


def test_a_signal_interrupts_a_call_that_waits():
    heard = []
    signal.signal(signal.SIGALRM, lambda *_: heard.append(True))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)  # again and again, since the first may come before the call
    equal((libc.pause(), ctypes.get_errno()), (-1, errno.EINTR))
    assert heard
    signal.setitimer(signal.ITIMER_REAL, 0)


def test_callbacks():
    numbers = (c_int * 5)(3, 1, 5, 2, 4)
    compare = CFUNCTYPE(c_int, POINTER(c_int), POINTER(c_int))(lambda left, right: libc.abs(right[0]) - left[0])
    libc.qsort(byref(numbers), c_size_t(5), c_size_t(sizeof(c_int)), compare)
    equal(list(numbers), [5, 4, 3, 2, 1])
    equal(library.widen(CFUNCTYPE(c_byte)(lambda: -2)), -2)
    equal(CFUNCTYPE(py_object, py_object)(lambda value: [value])("x"), ["x"])


def test_an_error_in_a_callback_is_reported():
    reports = []
    sys.unraisablehook = lambda report: reports.append((report.exc_type, report.err_msg))
    CFUNCTYPE(None)(lambda: 1 / 0)()
    CFUNCTYPE(c_void_p)(lambda: "text")()
    sys.unraisablehook = sys.__unraisablehook__
    equal(reports, [(ZeroDivisionError, "Exception ignored on calling ctypes callback function"),
                    (TypeError, "Exception ignored on converting result of ctypes callback function")])


def test_a_callback_from_a_thread_of_the_library():
    threads = []

    def callback(number):
        threads.append(threading.get_native_id())
        return libc.abs(-number) + 1

    equal(library.from_thread(CFUNCTYPE(c_long, c_long)(callback)), 21)
    assert threads != [threading.get_native_id()]


run_tests(globals())
