"""Endings, signals, output and deadlock reports."""
import signal

from checks import equal, run_tests
from launch import program, start


def test_ending_order():
    equal(program("""
        import atexit, csp, threading
        ready, never = csp.Channel(), csp.Channel()
        def wait(name):
            try:
                ready.send(None)
                never.recv()
            except csp.Cancelled:
                print(name)
        def late():
            threading.main_thread().join()
            print("thread")
        atexit.register(print, "atexit")
        csp.go(wait, "cancelled"), csp.spawn(wait, "cancelled")
        ready.recv(), ready.recv()
        threading.Thread(target=late).start()
    """).stdout.split(), ["thread", "cancelled", "cancelled", "atexit"])


def test_what_ignores_a_cancel_is_killed():
    equal(program("""
        import csp, threading
        ready = csp.Channel(3)
        def stubborn():
            while True:
                try:
                    ready.send(None)
                    while True:
                        pass
                except BaseException:
                    pass
        csp.go(stubborn), csp.spawn(stubborn), threading.Thread(target=stubborn, daemon=True).start()
        ready.recv(), ready.recv(), ready.recv()
        print("end")
    """).stdout, "end\n")


def test_an_unjoined_failure_is_printed_once():
    for starter in "go", "spawn":
        error = program(f"import csp\ncsp.select(csp.{starter}(lambda: 1 / 0))").stderr
        equal(error.count("ZeroDivisionError: division by zero"), 1)


def test_control_c():
    for statement in ["ready(); time.sleep(3600)", "ready()\nwhile True: pass", "ready(); sum(range(10**14))",
                      "timer = csp.after(3600); ready(); csp.Channel().recv()",
                      "csp.spawn(lambda: (ready(), time.sleep(3600))).join()",
                      "from concurrent import interpreters\n"
                      "interpreters.create().exec('print(flush=True)\\nwhile True: pass')"]:
        with start(f"import csp, time\ndef ready(): print(flush=True)\n{statement}") as child:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            error = child.communicate(timeout=60)[1]
        assert error.startswith("Traceback") and error.endswith("KeyboardInterrupt\n"), error
        equal(child.returncode, -signal.SIGINT)


def test_an_interrupt_that_the_parent_ignored_stays_ignored():
    source = """
        import _thread, signal
        signal.raise_signal(signal.SIGINT)
        _thread.interrupt_main()
        print(signal.getsignal(signal.SIGINT).name)
    """
    equal(program(source, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)).stdout, "SIG_IGN\n")


def test_lines_come_out_whole():
    lines = program("""
        import csp
        def talk(me):
            for line in range(1000):
                print(me, line, "x" * 50, me)
        for handle in [csp.spawn(talk, me) for me in range(8)]:
            handle.join()
    """).stdout.splitlines()
    equal(sorted(lines), sorted(f"{me} {line} {'x' * 50} {me}" for me in range(8) for line in range(1000)))


def test_prints_keep_the_order_of_a_channel():
    equal(program("""
        import csp
        def relay(ball, back):
            for number in ball:
                print(number)
                back.send(None)
        ball, back = csp.Channel(), csp.Channel()
        csp.spawn(relay, ball, back)
        for number in range(0, 200, 2):
            print(number)
            ball.send(number + 1)
            back.recv()
    """).stdout.split(), [str(number) for number in range(200)])


def test_deadlock_report():
    error = program("""\
        import csp
        left, right = csp.Channel(name="left"), csp.Channel(name="right")
        def one():
            left.recv()
        def two():
            right.send(1)
        for handle in csp.spawn(one), csp.spawn(two):
            handle.join()
    """, status=1).stderr
    assert "csp.Deadlock" in error and "to join interpreter 'one'" in error, error
    assert "line 4, waits to receive from channel 'left'" in error, error
    assert "line 6, waits to send on channel 'right'" in error, error


def test_a_time_limit_hides_no_deadlock():
    prelude = "import csp\ndef idle(): csp.Channel(name='idle').recv()\n"
    caught = "try: {}\nexcept csp.Deadlock as error: print(error)"
    cases = [("idle()", "--time-limit", "3600"),
             ("csp.spawn(idle, time_limit=3600).join()",),
             ("csp.spawn(idle, time_limit=3600); csp.Channel().recv()",),
             ("pool = csp.Pool(1, time_limit=3600); pool.submit(idle).result()",)]
    children = [start(prelude + caught.format(case), *flags) for case, *flags in cases]
    # One that is nearly due is left to expire, although a deadlock would be reported sooner.
    expiring = program(prelude + "csp.spawn(idle, time_limit=1).join()", status=1)
    assert "csp.Stopped: interpreter 'idle' passed its time limit" in expiring.stderr
    for child in children:
        output, errors = child.communicate(timeout=200)
        assert "line 2, waits to receive from channel 'idle'" in output and child.returncode == 0, (output, errors)


def test_waiting_for_something_real_is_no_deadlock():
    # Each lasts longer than the second within which a deadlock is reported.
    cases = ["csp.after(1.5).recv()", "csp.spawn(time.sleep, 1.5).join()", "csp.spawn(compute).join()",
             "child = subprocess.Popen(['sleep', '1.5'], stdout=ends[0]); ends[0].close()\n"
             "csp.go(ends[1].recv, 1).join(); child.wait()"]
    prelude = ("import csp, socket, subprocess, time\nends = socket.socketpair()\n"
               "def compute():\n end = time.monotonic() + 1.5\n while time.monotonic() < end: pass\n")
    for child in [start(prelude + case) for case in cases]:
        equal((*child.communicate(timeout=60), child.returncode), ("", "", 0))


def test_sigquit_prints_the_tasks():
    with start("import csp, sys\ncsp.go(csp.Channel(name='idle').recv, name='sleeper')\n"
               "csp.go(print, 'ready').join(); sys.stdout.flush(); sys.stdin.read()") as child:
        child.stdout.readline()
        child.send_signal(signal.SIGQUIT)
        while "task 'sleeper' waits to receive from channel 'idle' (stuck)" not in (line := child.stderr.readline()):
            assert line
        child.stdin.close()
    equal(child.returncode, 0)


def test_a_main_task_is_stuck_unless_it_has_a_signal_handler():
    source = """
        import csp, os, signal, sys
        def watch():
            while csp.dump().count(" is running") > 1:
                pass
            print([task.name for task in csp.stuck()], flush=True)
            os._exit(0)
        {}
        csp.spawn(watch)
        forgotten = csp.Channel()
        forgotten.recv()
    """
    equal(program(source.format("")).stdout, "['main']\n")
    equal(program(source.format("signal.signal(signal.SIGUSR1, sys.exit)")).stdout, "[]\n")


def test_limits_of_the_main_interpreter():
    assert "time limit" in program("while True: pass", "--time-limit", "0.1", status=124).stderr
    error = program("x = []\nwhile True: x.append([0])", "--memory-limit", "8M", status=1).stderr
    assert error.endswith("MemoryError\n"), error


def test_a_pool_needs_no_main_guard():
    equal(program("""
        from concurrent.futures import InterpreterPoolExecutor
        print("top")
        offset = 0
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
        def prepare(value):
            global offset
            offset = value
        def job(n):
            return fibonacci(n) + offset
        with InterpreterPoolExecutor(2, initializer=prepare, initargs=(100,)) as pool:
            print(*pool.map(job, range(8)))
    """).stdout, "top\n100 101 101 102 103 105 108 113\n")


run_tests(globals())
