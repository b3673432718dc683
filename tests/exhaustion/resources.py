"""Running out of something gives an ordinary exception, and the program can go on."""
import subprocess

from checks import equal, run_tests
from launch import SKERRY, program

PREAMBLE = """
import csp, os, resource, socket, threading

def limit_address_space(megabytes):
    with open("/proc/self/statm") as statm:
        used = int(statm.read().split()[0]) * 4096
    resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), most))

def until_refused(start):
    # These tuples are made first, since there may be no room for them afterwards.
    kept, refusals, no_limit = [], (MemoryError, RuntimeError, OSError), (most, most)
    try:
        while True:
            kept.append(start())
    except refusals as error:
        kind = type(error)
    resource.setrlimit(resource.RLIMIT_AS, no_limit)
    del kept
    gate.close()
    print(kind.__name__, csp.spawn(abs, -1).join())

def thread():
    threading.Thread(target=csp.select, args=(gate,)).start()

gate, most = csp.Channel(), resource.getrlimit(resource.RLIMIT_AS)[1]
"""


def refusal(source):
    kind, recovered = program(PREAMBLE + source).stdout.split()
    equal(recovered, "1")
    return kind


def test_out_of_threads():
    for start in "thread", "lambda: csp.spawn(csp.select, gate)":
        for megabytes in 17, 30, 90, 200:
            kind = refusal(f"limit_address_space({megabytes}); until_refused({start})")
            assert kind in ("RuntimeError", "MemoryError")


def test_a_thread_that_fails_as_it_starts():
    done = program("""
        import threading

        class Starved(threading.Thread):
            def _set_ident(self):
                raise MemoryError

        try:
            Starved().start()
        except RuntimeError as error:
            print(error, threading.active_count())
        """)
    equal(done.stdout, "can't start new thread 1\n")
    assert "Exception ignored in thread" in done.stderr


def test_out_of_address_space():
    for start in ("lambda: csp.go(csp.select, gate)", "object", "lambda: bytes(5000)", "lambda: 'x' * (1 << 20)",
                  "csp.Channel", "lambda c=csp.Channel(None): c.send([1] * 99)",
                  "lambda c=csp.Channel(None): c.send(1)", "lambda: csp.after(99)",
                  "lambda: compile('def f(x): return [x] * 2', 'f', 'exec')", "lambda: type('T', (), {})",
                  "lambda: 7**100_000", "lambda: csp.Channel(name='n' * 999)"):
        equal((start, refusal(f"limit_address_space(30); until_refused({start})")), (start, "MemoryError"))


def test_more_than_the_machine_has():
    for source in "[0] * 2**41", "'x' * 2**44", "bytearray(2**44)", "1 << 2**47":
        assert "MemoryError" in program(source, status=1).stderr


def test_out_of_descriptors():
    done = program(PREAMBLE + """
one, other = socket.socketpair()
one.settimeout(0.01)
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
files = []
for action in (lambda: [files.append(open("/dev/null")) for _ in range(32)], socket.socket, lambda: one.recv(1),
               lambda: __import__("json")):
    try:
        action()
    except OSError as error:
        print(error.strerror or error)
files.clear()
print(__import__("json").dumps(csp.spawn(abs, -1).join()))
""")
    equal(done.stdout, "Too many open files\n" * 2 + "timed out\nToo many open files\n1\n")


def test_a_closed_or_full_stdout():
    source = "import sys\ntry:\n    print('x' * 99999, flush=True)\nexcept OSError as e:\n    sys.exit(e.strerror)"
    for command, expected in [('"$0" -c "$1" >/dev/full', "No space left on device"),
                              ('"$0" -c "$1" | true', "Broken pipe"),
                              ('"$0" -c "import os; os.close(1); $1"', "Bad file descriptor")]:
        assert expected in subprocess.run(["sh", "-c", command, SKERRY, source], capture_output=True, text=True).stderr
    equal(subprocess.call(["sh", "-c", '"$0" -u -c "print(1)" >&- 2>/dev/null', SKERRY]), 1)
    equal(subprocess.call(["sh", "-c", '"$0" -E -c "print(1)" >/dev/full 2>&-', SKERRY]), 120)


def test_source_past_its_limits():
    for source, expected in [("'(' * 201 + ')' * 201", "too many nested parentheses"),
                             ("''.join(' ' * n + 'if x:\\n' for n in range(101)) + ' ' * 101 + 'x'", "too many levels"),
                             ("b' ' * (2**30 + 1)", "larger than 1 GiB")]:
        assert expected in program(f"compile({source}, 'f', 'exec')", status=1).stderr


run_tests(globals())
