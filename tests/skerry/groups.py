import csp
from checks import equal, raises, run_tests
from waiting import until_blocked


def wait(log, name):
    try:
        csp.Channel(name="for ever").recv()
    finally:
        log.send(name)


def fail_once_blocked(count):
    until_blocked("channel 'for ever'", count)
    raise KeyError("first")


def test_leaving_waits_for_all():
    def start_another():
        group.go(done.append, "late")

    done = []
    with csp.Group() as group:
        handles = [group.go(pow, 2, 3), group.spawn(pow, 2, 4), group.go(start_another)]
    equal(([handle.join(0) for handle in handles], done), ([8, 16, None], ["late"]))
    with raises(RuntimeError, "has ended"):
        group.go(int)
    with raises(RuntimeError, "must be entered"):
        csp.Group().go(int)


def test_a_failure_cancels_the_others_and_the_body():
    log = csp.Channel(None)
    with raises(ExceptionGroup) as caught:
        with csp.Group() as group:
            group.go(wait, log, "task")
            group.spawn(wait, log, "interpreter")
            group.go(fail_once_blocked, 3)
            wait(log, "body")
    log.close()
    equal((sorted(log), [repr(error) for error in caught.error.exceptions]),
          (["body", "interpreter", "task"], ["KeyError('first')"]))
    equal(csp.go(int).join(), 0)  # no cancel is left over


def test_a_busy_body_is_cancelled_by_a_failed_interpreter():
    with raises(ExceptionGroup) as caught:
        with csp.Group() as group:
            group.spawn(int, "x")
            while True:
                pass
    equal([type(error) for error in caught.error.exceptions], [ValueError])


def test_the_body_fails():
    log = csp.Channel(None)
    with raises(ExceptionGroup) as caught:
        with csp.Group() as group:
            group.go(wait, log, "task")
            fail_once_blocked(1)
    equal((log.recv(0), [type(error) for error in caught.error.exceptions]), ("task", [KeyError]))


def test_a_joined_failure_counts_once():
    with raises(ExceptionGroup) as caught:
        with csp.Group() as group:
            group.go(int, "x").join()
    equal(len(caught.error.exceptions), 1)


def test_a_cancel_reaches_through_a_group_that_is_waiting():
    def parent():
        with csp.Group() as group:
            group.spawn(wait, log, "child")

    log = csp.Channel(None)
    handle = csp.go(parent)
    until_blocked("channel 'for ever'")
    handle.cancel()
    with raises(csp.Stopped, "cancelled"):
        handle.join()
    equal(log.recv(0), "child")


def test_nested_groups():
    log = csp.Channel(None)
    with raises(ExceptionGroup) as caught:
        with csp.Group() as outer:
            outer.go(fail_once_blocked, 1)
            with csp.Group() as inner:
                inner.go(wait, log, "inner")
            log.send("not reached")
    log.close()
    equal((list(log), [type(error) for error in caught.error.exceptions]), (["inner"], [KeyError]))


def test_finished_members_are_not_kept():
    with csp.Group() as group:
        before = csp.stats()["memory_bytes"]
        for _ in range(50000):
            group.go(bytes, 100).join()
        assert csp.stats()["memory_bytes"] < before + 500000


run_tests(globals())
