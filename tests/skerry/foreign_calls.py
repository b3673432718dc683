"""ctypes among tasks and interpreters, and where it does what C does and CPython does not."""
import csp
import ctypes
import os
import threading
from ctypes import (CDLL, CFUNCTYPE, Structure, Union, c_byte, c_double, c_float, c_int, c_long, c_size_t, c_uint,
                    c_ubyte, create_string_buffer)

import foreign
from checks import equal, raises, run_tests
from waiting import until_blocked

library = foreign.build(r"""
#include <pthread.h>
#include <string.h>
#include <unistd.h>
int use_stack(void) { volatile char room[2 << 20]; memset((char*)room, 1, sizeof room); return room[0]; }
long repeat(long times, long (*callback)(long)) {
    long total = 0;
    for (long index = 0; index < times; ++index) total += callback(index);
    return total;
}
static void* visit(void* callback) { usleep(400000); ((void (*)(void))callback)(); return 0; }
void call_later(void* callback) {
    pthread_t thread;
    pthread_create(&thread, 0, visit, callback);
    pthread_detach(thread);
}

typedef union { float real; int whole; } Either;
typedef union { float reals[2]; double real; } Reals;
typedef struct __attribute__((packed)) { char tag; double real; } Packed;
typedef struct { unsigned low : 3; unsigned char middle : 4; unsigned high : 9; float real; } Bits;
Either change_either(Either value) { value.real += 1; return value; }
Reals change_reals(Reals value) { value.real += 1; return value; }
Packed change_packed(Packed value) { value.real += value.tag; return value; }
Bits change_bits(Bits value) { value.real += value.middle + value.high; return value; }
""")
libc = CDLL("libc.so.6", use_errno=True)
Step = CFUNCTYPE(c_long, c_long)


def test_a_blocked_call_stalls_no_other_task():
    reader, writer = os.pipe()
    texts = [create_string_buffer(1) for _ in range(20)]
    readers = [csp.go(libc.read, reader, text, c_size_t(1)) for text in texts]
    csp.go(os.write, writer, bytes(range(20))).join()
    equal([each.join() for each in readers], [1] * 20)
    equal(sorted(text.raw[0] for text in texts), list(range(20)))
    os.close(reader)
    os.close(writer)


def test_a_task_gives_c_a_whole_stack():
    equal(csp.go(library.use_stack).join(), 1)


def test_errno_belongs_to_the_task():
    ctypes.set_errno(0)
    equal(csp.go(lambda: (libc.close(-1), os.strerror(ctypes.get_errno()))).join(), (-1, "Bad file descriptor"))
    equal(ctypes.get_errno(), 0)


def test_a_callback_runs_in_the_calling_task_and_may_wait():
    numbers = csp.Channel()

    def consume():
        identity, thread = threading.get_ident(), libc.gettid()

        def step(index):
            assert (threading.get_ident(), libc.gettid()) == (identity, thread)
            return library.repeat(c_long(2), Step(lambda inner: numbers.recv()))

        return library.repeat(c_long(5), Step(step))

    consumer = csp.go(consume)
    for number in range(10):
        numbers.send(number)
    equal(consumer.join(), 45)


def test_a_cancel_in_a_callback_reaches_the_task():
    never = csp.Channel(name="never")
    waiter = csp.go(library.repeat, c_long(1), Step(lambda index: never.recv()))
    until_blocked("channel 'never'")
    waiter.cancel()
    with raises(csp.Stopped, "was cancelled"):
        waiter.join()


def test_waiting_for_a_thread_of_the_library_is_no_deadlock():
    news = csp.Channel(1)
    callback = CFUNCTYPE(None)(lambda: news.send(csp.go(lambda: "called").join()))
    library.call_later(callback)
    equal(news.recv(), "called")


def call_back_often():
    import ctypes
    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda number: number * 2)(21), id(ctypes.c_int)


def test_each_interpreter_has_its_own_types():
    results = [each.join() for each in [csp.spawn(call_back_often) for _ in range(3)]]
    equal([number for number, _ in results], [42] * 3)
    assert id(c_int) not in [identity for _, identity in results]


def address_of_kept_callback():
    import ctypes
    ctypes.kept = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 5)
    return ctypes.cast(ctypes.kept, ctypes.c_void_p).value


def test_a_callback_whose_interpreter_has_ended_gives_zero():
    equal(CFUNCTYPE(c_int)(csp.spawn(address_of_kept_callback).join())(), 0)


def test_unions_packed_structures_and_bit_fields_by_value():
    class Either(Union):
        _fields_ = [("real", c_float), ("whole", c_int)]

    class Reals(Union):
        _fields_ = [("reals", c_float * 2), ("real", c_double)]

    class Packed(Structure):
        _pack_ = 1
        _fields_ = [("tag", c_byte), ("real", c_double)]

    class Bits(Structure):
        _fields_ = [("low", c_uint, 3), ("middle", c_ubyte, 4), ("high", c_uint, 9), ("real", c_float)]

    for value, expected in (Either(2), 3.0), (Reals(real=2), 3.0), (Packed(5, 2), 7.0), (Bits(1, 9, 300, 2), 311.0):
        kind = type(value)
        equal(CFUNCTYPE(kind, kind)((f"change_{kind.__name__.lower()}", library))(value).real, expected)


def test_null_is_refused():
    with raises(ValueError, "NULL function pointer"):
        CFUNCTYPE(None)()()
    with raises(ValueError, "NULL pointer access"):
        ctypes.string_at(0)


def test_there_is_no_c_api():
    with raises(AttributeError, "Skerry has no CPython C API"):
        ctypes.pythonapi
    with raises(AttributeError, "Skerry has no CPython C API"):
        ctypes.PyDLL(None).PyThreadState_SetAsyncExc
    equal(ctypes.PyDLL("libc.so.6").abs(-3), 3)


run_tests(globals())
