import _thread
import sys
import time

import csp
from checks import effort, equal, raises, run_tests
from waiting import until_blocked

STARTERS = csp.go, csp.spawn


def test_results_and_names():
    for start in STARTERS:
        handle = start(divmod, 7, 2)
        equal((handle.join(), handle.join(), handle.done(), handle.name), ((3, 1), (3, 1), True, "divmod"))
        equal(start(int, name="mine").name, "mine")
        with raises(TypeError, "not callable"):
            start(3)


def test_exceptions_keep_their_type_cause_and_traceback():
    def fail():
        raise KeyError("k", 2) from ValueError("root")

    import traceback
    for start in STARTERS:
        try:
            start(fail).join()
        except KeyError as error:
            equal((error.args, error.__cause__.args), (("k", 2), ("root",)))
            assert "in fail" in "".join(traceback.format_exception(error))
        else:
            assert False


def test_join_times_out():
    for start in STARTERS:
        gate = csp.Channel()
        handle = start(lambda: gate.recv())
        with raises(TimeoutError):
            handle.join(0.001)
        gate.send(5)
        equal(handle.join(), 5)


def test_interpreters_are_isolated():
    def meddle():
        import math
        math.tau = 0
        sys.setswitchinterval(1)
        return sys.argv, sys.path

    import math
    equal(csp.spawn(meddle).join(), (sys.argv, sys.path))
    equal((math.tau, sys.getswitchinterval()), (2 * math.pi, 0.005))


def test_cancel_runs_each_clean_up_once():
    class Managed:
        def __enter__(self):
            pass

        def __exit__(self, kind, *rest):
            log.send(kind.__name__)

    def work(spins):
        try:
            with Managed():
                log.send("in")
                while spins:
                    pass
                csp.Channel().recv()
        finally:
            log.send("finally")
            log.close()

    for start in STARTERS:
        for spins in False, True:
            log = csp.Channel()
            handle = start(work, spins)
            equal(log.recv(), "in")
            handle.cancel()
            equal(list(log), ["Cancelled", "finally"])
            with raises(csp.Stopped, "cancelled"):
                handle.join()


def test_a_busy_task_is_preempted():
    def spin():
        while not stop:
            pass

    stop = False
    handle = csp.go(spin)
    time.sleep(0.001)
    stop = True
    equal(handle.join(), None)


def test_a_task_is_a_thread_to_python():
    local = _thread._local()
    local.value = "main"

    def look():
        return hasattr(local, "value"), _thread.get_ident(), sys.exception()

    try:
        raise KeyError
    except KeyError:
        seen, identity, exception = csp.go(look).join()
    assert not seen and identity != _thread.get_ident() and exception is None


def test_runaway_recursion_in_a_task():
    class Deep:
        def __repr__(self):
            return repr([self])

    for start in STARTERS:
        with raises(RecursionError):
            start(repr, Deep()).join()


def test_many_alive_at_once():
    def answer(gate, number):
        for _ in gate:
            pass
        return number

    for start, most in (csp.spawn, 1000), (csp.go, 100000):
        gate, count = csp.Channel(name="gate"), most if effort(1) else most // 50
        handles = [start(answer, gate, number) for number in range(count)]
        until_blocked("from channel 'gate'", count)
        gate.close()
        equal([handle.join() for handle in handles], list(range(count)))


def test_stats():
    before = csp.stats()
    kept = bytearray(1 << 20)
    assert csp.stats()["memory_bytes"] >= before["memory_bytes"] + len(kept)
    assert {"gil_switches", "forced_switches", "gil_wait_seconds", "tasks"} <= before.keys()


def test_stopped_says_why_and_where():
    def inner():
        csp.Channel(name="silent").recv()

    def outer(depth=0):
        return outer(depth - 1) if depth else inner()

    def stopped(start, stop, *arguments):
        handle = start(outer, *arguments)
        until_blocked("channel 'silent'")
        stop(handle)
        with raises(csp.Stopped) as caught:
            handle.join()
        return caught.error

    line = inner.__code__.co_firstlineno
    expected = f'  File "{__file__}", line {line + 4}, in outer\n  File "{__file__}", line {line + 1}, in inner\n'
    for start, stop, reason in [(csp.go, csp.Handle.cancel, "cancelled"), (csp.spawn, csp.Handle.cancel, "cancelled"),
                                (csp.spawn, csp.Handle.kill, "killed")]:
        error = stopped(start, stop)
        equal((error.reason, error.where), (reason, expected))
        deep = stopped(start, stop, 500).where
        assert deep.startswith("  ...\n") and deep.endswith(expected) and len(deep) < 10_000
    equal(csp.spawn(lambda crossed: crossed.reason, error).join(), "killed")
    with raises(csp.Stopped) as caught:
        csp.spawn(csp.Channel().recv, time_limit=0.01).join()
    equal((caught.error.reason, caught.error.where), ("time_limit", ""))
    equal((csp.Stopped("own").reason, csp.Stopped("own").where), (None, ""))


def test_channels_and_handles_are_generic():
    equal((csp.Handle[str].__origin__, csp.Handle[str].__args__), (csp.Handle, (str, )))
    equal(csp.Channel[int](3).capacity, 3)


run_tests(globals())
