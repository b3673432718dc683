"""The tools for threads see tasks too, and a failure that nobody joins does not go unnoticed."""
import csp
import threading

from checks import equal, raises, run_tests


def own_name():
    return threading.current_thread().name


def test_a_task_has_its_name():
    equal(csp.go(own_name, name="lecteur é").join(), "lecteur é")
    equal(csp.go(own_name).join(), "own_name")
    equal(own_name(), "MainThread")


def test_tasks_are_traced_and_profiled():
    for install in threading.settrace, threading.setprofile:
        seen = []
        install(lambda frame, event, argument: seen.append((event, frame.f_code.co_name)))
        csp.go(own_name).join()
        install(None)
        equal(seen[0], ("call", "own_name"))
        seen.clear()
        csp.go(own_name).join()
        equal(seen, [])


def fail():
    raise KeyError("lost")


def test_a_failure_reaches_the_hook_once_nobody_can_join_it():
    seen = []
    threading.excepthook = seen.append
    handle = csp.go(fail, name="kept")
    csp.select(handle)
    with raises(KeyError):
        handle.join()
    del handle
    equal(seen, [])
    csp.select(csp.go(fail, name="dropped"))
    threading.excepthook = threading.__excepthook__
    [failure] = seen
    equal((failure.exc_type, failure.exc_value.args, failure.thread.name), (KeyError, ("lost",), "dropped"))
    equal((failure.exc_traceback.tb_frame.f_code.co_name, failure.thread.is_alive()), ("fail", False))


def test_a_deadlock_report_lists_the_failures_that_nobody_has_joined():
    threading.excepthook = id
    for _ in range(100):
        csp.select(csp.go(fail, name="forgotten"))
    threading.excepthook = threading.__excepthook__
    handles = [csp.go(fail, name="held"), csp.spawn(fail, name="remote")]
    with raises(csp.Deadlock) as caught:
        csp.Channel().recv()
    report = str(caught.error)
    for job in "task 'forgotten'", "task 'held'", "interpreter 'remote'":
        assert f"{job} failed with KeyError, and nobody has joined it" in report, report
    equal(report.count("forgotten"), 20)
    for handle in handles:
        with raises(KeyError):
            handle.join()
    assert "'held'" not in csp.dump() and "'remote'" not in csp.dump()


run_tests(globals())
