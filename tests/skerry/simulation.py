"""csp.simulate and csp.explore."""
import os
import time

import csp
from checks import effort, equal, raises, run_tests

DAY = 24 * 60 * 60


def interleave():
    import threading
    order = []
    reports = csp.Channel(10)

    def work(name):
        for step in range(3):
            order.append((name, step))

    thread = threading.Thread(target=work, args=("thread",))
    thread.start()
    tasks = [csp.go(work, name) for name in "ab"]
    children = [csp.spawn(reports.send, name) for name in "xy"]
    for each in [thread, *tasks, *children]:
        each.join()
    return order, reports.recv(), threading.get_ident()


def test_a_seed_gives_one_run_and_seeds_differ():
    runs = [csp.simulate(interleave, seed=seed) for seed in range(30)]
    equal([csp.simulate(interleave, seed=seed) for seed in range(30)], runs)
    assert len({repr(order) for order, _, _ in runs}) > 10
    equal({first for _, first, _ in runs}, {"x", "y"})


def test_the_clock_jumps():
    def pass_a_day():
        import datetime
        began, calendar = time.monotonic(), time.time()
        for _ in range(DAY // 60 - 2):
            time.sleep(60)
        with raises(TimeoutError):
            csp.Channel().recv(timeout=60)
        csp.after(60).recv()
        today = datetime.datetime.now(datetime.timezone.utc).date().isoformat()
        return time.monotonic() - began, time.time() - calendar, today

    equal(csp.simulate(pass_a_day), (float(DAY), float(DAY), "2000-01-02"))


def test_timers_fire_in_order():
    def sleepers():
        woken = csp.Channel(3)

        def sleep(seconds):
            time.sleep(seconds)
            woken.send(seconds)

        csp.go(sleep, 3)
        csp.spawn(sleep, 1)
        csp.go(sleep, 2)
        equal([woken.recv() for _ in range(3)], [1, 2, 3])

    csp.explore(sleepers, runs=20)


def test_loops_that_spin_end():
    def spin():
        flags = []
        csp.go(lambda: (time.sleep(0.001), flags.append(True)))
        while not flags:
            pass
        end = time.monotonic() + 0.001
        while time.monotonic() < end:
            pass
        return "done"

    equal(csp.simulate(spin), "done")


def test_time_limits_go_by_the_simulated_clock():
    def overrun():
        import itertools
        for function, argument, limit in (time.sleep, 2 * DAY, DAY), (sum, itertools.count(), 0.001):
            with raises(csp.Stopped) as caught:
                csp.spawn(function, argument, time_limit=limit).join()
            equal(caught.error.reason, "time_limit")

    csp.simulate(overrun)


def test_chance_follows_the_seed():
    def draw():
        import random
        import uuid
        ready = [csp.Channel(), csp.Channel()]
        for channel in ready:
            channel.close()
        return random.random(), os.urandom(11), uuid.uuid4().hex, [csp.select(*ready)[0] for _ in range(40)]

    equal(csp.simulate(draw, seed=5), csp.simulate(draw, seed=5))
    assert all(left != right for left, right in zip(csp.simulate(draw, seed=5), csp.simulate(draw, seed=6)))


def test_equal_values_still_hash_alike():
    def use_tables():
        import decimal
        import enum

        class Colour(str, enum.Enum):
            RED = "RED"

        class Point:
            def __init__(self, *parts):
                self.parts = parts

            def __hash__(self):
                return hash(self.parts)

            def __eq__(self, other):
                return self.parts == other

        assert {"RED": 1}[Colour.RED] == 1 and Colour.RED in {"RED"}
        assert Point("a", 1) in {("a", 1)} and Point("a", 1) in {("a", 1): None}
        assert decimal.Decimal(2**40) in {2**40} and hash(2**40) == 2**40
        assert hash("text") == "text".__hash__() == csp.spawn(hash, "text").join()
        assert "b" in csp.freeze({"a", "b"}) and set(dict.fromkeys("abc")) == {"c", "b", "a"}
        return {"a", ("b", 2), frozenset("cd")}

    equal(csp.simulate(use_tables), {"a", ("b", 2), frozenset("cd")})


def test_a_deadlock_is_raised():
    def lock_twice():
        import threading
        lock = threading.Lock()
        with lock, lock:
            pass

    def leave_a_thread():
        import threading
        threading.Thread(target=threading.Event().wait).start()

    for program in lock_twice, leave_a_thread, lambda: csp.Channel().recv():
        with raises(csp.Deadlock):
            csp.simulate(program)


def test_a_failure_ends_the_threads():
    def fail_beside_a_thread():
        import threading

        def tick():
            while True:
                time.sleep(1)

        threading.Thread(target=tick).start()
        raise KeyError("mine")

    with raises(KeyError, "mine"):
        csp.simulate(fail_beside_a_thread)


def test_explore_names_the_first_seed_that_fails():
    def race():
        order = []
        for task in [csp.go(order.append, name) for name in "abc"]:
            task.join()
        assert order != ["c", "b", "a"], "backwards"

    with raises(AssertionError, "backwards") as caught:
        csp.explore(race)
    seed = caught.error.seed
    assert f"seed={seed}" in caught.error.__notes__[-1]
    for earlier in range(seed):
        csp.simulate(race, seed=earlier)
    with raises(AssertionError):
        csp.simulate(race, seed=seed)
    with raises(ValueError, "runs"):
        csp.explore(race, runs=0)


def test_what_cannot_be_replayed_is_refused():
    for source in ["import socket; socket.socket()", "import socket; socket.socketpair()",
                   "import subprocess; subprocess.run(['true'])", "import os; os.system('true')",
                   "import os\nends = os.pipe()\ntry: os.read(ends[0], 1)\nfinally: list(map(os.close, ends))",
                   "import csp; csp.simulate(int)"]:
        with raises(RuntimeError, "cannot be replayed"):
            csp.simulate(lambda: exec(source, {}))
    with raises(RuntimeError, "a channel from outside"):
        csp.simulate(len, csp.Channel())


def test_files_work():
    def read_own_source(path):
        with open(path) as file:
            return file.readline()

    equal(csp.simulate(read_own_source, __file__), f'"""{__doc__}"""\n')


def test_the_caller_can_be_cancelled():
    def spin():
        while True:
            pass

    task = csp.go(csp.simulate, spin)
    time.sleep(0)
    task.cancel()
    with raises(csp.Stopped):
        task.join()
    with raises(csp.Stopped, "time limit"):
        csp.spawn(csp.explore, spin, time_limit=0.05).join()


def test_a_group_ends_its_members_on_every_schedule():
    def fail_in_a_group():
        ended = csp.Channel(2)

        def wait(started):
            try:
                started.send(None)
                csp.Channel().recv()
            finally:
                ended.send(None)

        def fail(started):
            started.recv(), started.recv()
            raise KeyError

        started = csp.Channel()
        try:
            with csp.Group() as group:
                group.go(wait, started)
                group.spawn(wait, started)
                group.go(fail, started)
        except* KeyError:
            equal(len(ended), 2)
        else:
            raise AssertionError("the failure was lost")

    csp.explore(fail_in_a_group, runs=max(effort(300), 1))


def test_a_pool_answers_each_job_on_every_schedule():
    def use_a_pool():
        with csp.Pool(2, time_limit=10, max_jobs=2) as pool:
            slow, cancelled = pool.submit(time.sleep, 20), pool.submit(time.sleep, 5)
            cancelled.cancel()
            equal(list(pool.map(abs, range(-4, 0))), [4, 3, 2, 1])
            equal(slow.exception().reason, "time_limit")
        assert cancelled.done()
        equal(list(csp.pmap(abs, [-1, -2, -3])), [1, 2, 3])

    csp.explore(use_a_pool, runs=max(effort(40), 1))


run_tests(globals())
