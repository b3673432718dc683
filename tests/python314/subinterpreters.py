"""concurrent.interpreters, with expectations that also hold on CPython 3.14."""
import math
import queue
from concurrent import interpreters
from concurrent.futures import InterpreterPoolExecutor
from concurrent.futures.interpreter import BrokenInterpreterPool

from checks import equal, raises, run_tests


def test_life():
    main, other = interpreters.get_main(), interpreters.create()
    equal((main.id, main.whence, main.is_running(), interpreters.get_current()), (0, "runtime init", True, main))
    equal((other.whence, other.is_running(), repr(other)), ("_interpreters module", False, f"Interpreter({other.id})"))
    equal(interpreters.list_all(), [main, other])
    assert interpreters.Interpreter(other.id) is other
    other.close()
    equal(interpreters.list_all(), [main])
    for action in other.close, other.is_running, lambda: other.exec("pass"), lambda: interpreters.Interpreter(other.id):
        with raises(interpreters.InterpreterNotFoundError):
            action()
    with raises(interpreters.InterpreterError):
        main.close()


def test_one_that_nothing_refers_to_ends():
    interpreters.create()
    equal(len(interpreters.list_all()), 1)


def test_exec_keeps_its_namespace():
    def script():
        out.put(total)  # noqa: F821

    other, answers = interpreters.create(), interpreters.create_queue()
    other.prepare_main({"first": 1}, second=2, out=answers)
    other.exec("total = first + second")
    other.exec(script)
    other.exec("from concurrent import interpreters; out.put(interpreters.get_current().id)")
    equal((answers.get(), answers.get()), (3, other.id))
    equal(other.call(int, "ff", base=16), 255)
    other.close()


def test_failures():
    other = interpreters.create()
    with raises(interpreters.ExecutionFailed, "Uncaught in the interpreter") as caught:
        other.exec("1 / 0")
    info = caught.error.excinfo
    equal((info.type.__name__, info.msg, info.formatted),
          ("ZeroDivisionError", "division by zero", "ZeroDivisionError: division by zero"))
    assert info.errdisplay.startswith('Traceback (most recent call last):\n  File "<script>", line 1, in <module>')
    with raises(interpreters.ExecutionFailed, "SystemExit: 3"):
        other.exec("raise SystemExit(3)")
    with raises(SyntaxError):
        other.exec("1 /")
    with raises(ValueError, "args"):
        other.exec(lambda x: None)
    with raises(TypeError, "callable"):
        other.call(5)
    with raises(interpreters.NotShareableError):
        other.call(len, (n for n in ()))
    other.close()


def test_a_running_interpreter():
    other, started, go_on = interpreters.create(), interpreters.create_queue(), interpreters.create_queue()
    other.prepare_main(started=started, go_on=go_on)
    thread = other.call_in_thread(exec, "import __main__ as m; m.started.put(None); m.go_on.get()", {})
    started.get()
    assert other.is_running()
    for action in other.close, lambda: other.exec("pass"):
        with raises(interpreters.InterpreterError, "running"):
            action()
    go_on.put(None)
    thread.join()
    other.close()


def test_queues():
    bounded = interpreters.create_queue(1)
    equal((bounded.maxsize, bounded.empty(), bounded.full()), (1, True, False))
    with raises(queue.Empty):
        bounded.get_nowait()
    bounded.put([1, {"a": 2}])
    with raises(interpreters.QueueFull):
        bounded.put(2, block=False)
    equal((bounded.qsize(), bounded.full(), bounded.get()), (1, True, [1, {"a": 2}]))
    assert interpreters.Queue(bounded.id) is bounded
    equal([interpreters.is_shareable(value) for value in (1, "", (), bounded, [], {})], [True] * 4 + [False] * 2)


def test_pool():
    with InterpreterPoolExecutor(2) as pool:
        equal(list(pool.map(math.factorial, range(5))), [1, 1, 2, 6, 24])
        error = pool.submit(int, "x").exception()
    equal((type(error), type(error.__cause__)), (ValueError, interpreters.ExecutionFailed))
    equal(len(interpreters.list_all()), 1)


def test_a_pool_whose_initializer_fails():
    import logging
    logging.disable()
    with InterpreterPoolExecutor(1, initializer=int, initargs=("x",)) as pool, raises(BrokenInterpreterPool):
        pool.submit(abs, 1).result()


run_tests(globals())
