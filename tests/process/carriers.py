"""Spawned interpreters share a few threads, and nothing that a program can see shows it."""
import textwrap

from checks import effort, equal, run_tests
from launch import program

PRELUDE = """
import csp, os, time

def threads():
    return len(os.listdir("/proc/self/task"))

def spin():
    while True:
        pass
"""


def passes(source, carriers=1, *flags):
    return program(PRELUDE + textwrap.dedent(source), "--carriers", str(carriers), *flags)


def test_those_that_wait_hold_no_thread():
    passes(f"""
        def wait(ready, gate, pipe, how):
            ready.send(None)
            if how == 0:
                csp.select(gate)
            elif how == 1:
                csp.select(gate, timeout=1000)
            else:
                import posix  # not os, whose modules would take over 50 GB in 100,000 interpreters
                posix.read(pipe, 1)
            return how

        ready, gate, (reading, writing) = csp.Channel(), csp.Channel(), os.pipe()
        descriptors, handles = len(os.listdir("/proc/self/fd")), []
        for number in range({max(min(effort(1500), 100_000), 150)}):
            handles.append(csp.spawn(wait, ready, gate, reading, number % 3))
            ready.recv()
        while threads() > 12:  # spares that a slow machine has called for
            time.sleep(0.01)
        assert len(os.listdir("/proc/self/fd")) <= descriptors + 2
        gate.close()
        os.close(writing)
        assert [handle.join() for handle in handles] == [number % 3 for number in range(len(handles))]
    """, 2)


def test_nothing_that_keeps_a_carrier_starves_the_others():
    passes("""
        import fcntl, hashlib, itertools, tempfile

        def after_signal(started, function, *arguments):
            started.send(None)
            function(*arguments)

        def take_lock(path):
            with open(path) as file:
                fcntl.flock(file, fcntl.LOCK_EX)

        def read_in_shell(descriptor):
            os.system(f"read line <&{descriptor}")

        def compare_for_ever():
            return 0 in itertools.repeat(1)

        reading, writing = os.pipe()
        os.set_inheritable(reading, True)
        with tempfile.NamedTemporaryFile() as locked:
            fcntl.flock(locked, fcntl.LOCK_EX)
            started, hogs = csp.Channel(), []
            for call in [spin], [compare_for_ever], [take_lock, locked.name], [read_in_shell, reading]:
                hogs.append(csp.spawn(after_signal, started, *call))
                started.recv()
                assert csp.spawn(lambda: time.sleep(0.01) or "served").join() == "served"
        os.write(writing, b"\\n")
        for hog in hogs:
            hog.kill()
            csp.select(hog)
    """)


def test_two_that_chat_do_not_starve_one_that_is_busy():
    passes("""
        def chat(mine, yours):
            for word in mine:
                yours.send(word)

        left, right = csp.Channel(1), csp.Channel(1)
        csp.spawn(chat, left, right)
        csp.spawn(chat, right, left)
        left.send("hello")
        assert csp.spawn(lambda: sum(n % 7 for n in range(1_400_000))).join() == 4_200_000
    """)


def test_tasks_are_preempted_within_a_strand():
    passes("""
        def beside_a_busy_task():
            csp.go(spin)
            time.sleep(0.01)
            os.system("true")
            time.sleep(0.01)
            return "served"

        assert [handle.join() for handle in [csp.spawn(beside_a_busy_task) for _ in range(4)]] == ["served"] * 4
    """)


def test_the_state_of_a_thread_stays_with_its_interpreter():
    passes("""
        import signal, threading

        def state():
            return os.nice(0), os.sched_getaffinity(0), signal.pthread_sigmask(signal.SIG_BLOCK, [])

        def keep(change):
            change()
            changed, own = state(), threading.get_native_id()
            for _ in range(5):
                time.sleep(0.001)
                assert (state(), threading.get_native_id()) == (changed, own)
            assert threading.current_thread().native_id == own
            assert csp.spawn(state).join() == changed
            return own

        changes = [lambda: os.nice(1), lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}),
                   lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]), int]
        assert len({handle.join() for handle in [csp.spawn(keep, change) for change in changes]}) == len(changes)
        assert all(csp.spawn(state).join() == state() for _ in range(10))
    """, 2)


def test_importing_threading_takes_no_thread():
    passes("""
        def wait(ready, gate):
            import threading
            threading.current_thread()
            ready.send(None)
            csp.select(gate)

        ready, gate = csp.Channel(), csp.Channel()
        for _ in range(30):
            csp.spawn(wait, ready, gate)
            ready.recv()
        while threads() > 10:
            time.sleep(0.01)
    """)


def test_errors_and_order_survive_a_change_of_thread():
    passes(f"""
        def work(number, out):
            reading, writing = os.pipe()
            for step in range({effort(300) + 20}):
                out.send((number, step))
                csp.go(os.write, writing, b"x")
                assert os.read(reading, 1) == b"x"
                try:
                    os.stat("/no/such/file") if number % 2 else os.mkdir("/")
                except OSError as error:
                    assert type(error) is (FileNotFoundError if number % 2 else FileExistsError)

        out = csp.Channel(4, ordered=False)
        def run_all():
            with out, csp.Group() as group:
                for number in range(40):
                    group.spawn(work, number, out)

        runner, expected = csp.go(run_all), [0] * 40
        for number, step in out:
            assert step == expected[number]
            expected[number] += 1
        runner.join()
        assert len(set(expected)) == 1
    """, 16)


def test_a_ring_on_many_more_carriers_than_cores():
    for carriers in 1, 3, 64:
        passes(f"""
            def relay(source, target):
                with target:
                    for number in source:
                        target.send(number + 1)

            links = [csp.Channel(number % 3) for number in range(61)]
            for source, target in zip(links, links[1:]):
                csp.spawn(relay, source, target)

            def feed():
                with links[0]:
                    for number in range({effort(500) + 10}):
                        links[0].send(number)

            csp.go(feed)
            assert list(links[-1]) == [number + 60 for number in range({effort(500) + 10})]
        """, carriers)


def test_a_deadlock_among_strands_is_reported():
    source = "import csp; csp.spawn(lambda: csp.spawn(csp.Channel().recv).join()).join()"
    assert "csp.Deadlock" in program(source, status=1).stderr


def test_statistics():
    report = passes("csp.spawn(lambda: [time.sleep(0.001) for _ in range(10)]).join()", 1, "--stats").stderr
    heading, main, child = (row.split() for row in report.splitlines())
    equal(heading[-4:], ["turns", "steals", "shared", "writes"])
    equal(main[-3:], ["0", "0", "0"])
    turns, steals, shared_writes = map(int, child[-3:])
    assert turns >= 11 and steals == 0 and shared_writes >= 1


def test_a_wrong_count():
    for count in "0", "many", "5000":
        assert "whole number from 1 to 4096" in program("pass", "--carriers", count, status=2).stderr


run_tests(globals())
