"""What concurrent.interpreters promises beyond Python 3.14: cancelling, and lent memory that outlives its lender."""
import gc
import operator
import pickle
import weakref
from concurrent import interpreters
from concurrent.futures import InterpreterPoolExecutor

import csp
from checks import equal, raises, run_tests


def let_others_run():
    csp.go(int).join()


def test_memory_outlives_its_lender():
    for source in "bytearray(b'abc')", "bytearray(b'abc') * 100000", "b'ab' + b'c' * one", "array('b', b'abc')":
        other, queue = interpreters.create(), interpreters.create_queue()
        other.prepare_main(queue=queue, one=1)
        other.exec(f"from array import array; queue.put(memoryview({source}))")
        other.close()
        csp.spawn(lambda: len([bytearray(3) for _ in range(1000)])).join()
        equal(bytes(queue.get()[:3]), b"abc")


def test_a_loan_ends_with_its_last_borrower():
    class Block(bytearray):
        pass

    data, other, queue = Block(2), interpreters.create(), interpreters.create_queue()
    watch = weakref.ref(data)
    other.prepare_main(view=memoryview(data), queue=queue)
    other.exec("queue.put(view[1:])")
    other.close()
    with raises(BufferError):
        data.clear()
    queue.get()[0] = 7
    equal(bytes(data), b"\0\7")
    del data
    gc.collect()
    equal(watch(), None)


def test_a_pool_works_in_place():
    data = bytearray(3)
    with InterpreterPoolExecutor(2) as pool:
        for index in range(3):
            pool.submit(operator.setitem, memoryview(data), index, index + 1)
    data.append(4)
    equal(bytes(data), b"\1\2\3\4")


def test_views_that_are_refused():
    queue, released = interpreters.create_queue(), memoryview(b"")
    released.release()
    with raises(ValueError, "released"):
        queue.put(released)
    with raises(csp.NotShareableError):
        queue.put(memoryview(pickle.PickleBuffer(bytearray(1))))
    with raises(csp.NotShareableError):
        csp.Channel(1).send(memoryview(b""))


def test_a_cancelled_call_leaves_the_interpreter_usable():
    other, news = interpreters.create(), interpreters.create_queue()
    other.prepare_main(news=news)
    for body in "while True: pass", "import time; time.sleep(600)", "pass":
        caller = csp.go(other.exec, f"news.put('started')\ntry:\n    {body}\nfinally:\n    news.put('ended')")
        equal(news.get(), "started")
        caller.cancel()
        csp.select(caller)
        equal(news.get(), "ended")
        while other.is_running():
            csp.select(csp.after(0.001))
        equal(other.call(lambda: sum(n for n in range(100))), 4950)
    other.close()


def test_a_cancelled_get_or_put_loses_nothing():
    queue, taken = interpreters.create_queue(1), []
    for cancels_first in True, False:
        getter = csp.go(lambda: taken.append(queue.get()))
        let_others_run()
        if cancels_first:
            getter.cancel()
        queue.put("item")
        getter.cancel()
        csp.select(getter)
        equal(taken + [queue.get() for _ in range(queue.qsize())], ["item"])
        taken.clear()
    queue.put(1)
    putter = csp.go(queue.put, 2)
    let_others_run()
    putter.cancel()
    csp.select(putter)
    equal((queue.get(), queue.empty()), (1, True))


run_tests(globals())
