"""Blocking signals, waiting for them, and sending them to a thread."""
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from checks import equal, raises, run_tests


@contextmanager
def blocked(*numbers):
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    yield
    signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def test_a_blocked_signal_stays_pending():
    seen = []
    signal.signal(signal.SIGUSR1, lambda number, frame: seen.append(number))
    with blocked(signal.SIGUSR1):
        os.kill(os.getpid(), signal.SIGUSR1)
        equal(signal.sigpending(), {signal.SIGUSR1})
        equal(seen, [])
    equal(seen, [int(signal.SIGUSR1)])
    os.kill(os.getpid(), signal.SIGUSR1)
    equal(len(seen), 2)


def test_waiting_takes_a_signal_that_would_kill():
    with blocked(signal.SIGTERM):
        equal(signal.sigtimedwait([signal.SIGTERM], 0.001), None)
        child = subprocess.Popen(["sh", "-c", f"kill -TERM {os.getpid()}"])
        details = signal.sigwaitinfo([signal.SIGTERM])
        equal((details.si_signo, details.si_pid), (int(signal.SIGTERM), child.pid))
        child.wait()


def test_a_signal_for_one_thread():
    seen = []
    with blocked(signal.SIGRTMIN):
        waiter = threading.Thread(target=lambda: seen.append(signal.sigwait([signal.SIGRTMIN])))
        waiter.start()
        assert time.clock_gettime(time.pthread_getcpuclockid(waiter.ident)) > 0
        signal.pthread_kill(waiter.ident, signal.SIGRTMIN)
        waiter.join()
        equal(signal.sigpending(), set())
    equal(seen, [signal.SIGRTMIN])


def test_a_signal_left_pending_does_not_change_the_exit_status():
    source = "import os, signal; signal.pthread_sigmask(signal.SIG_BLOCK, [15]); os.kill(os.getpid(), 15)"
    equal(subprocess.run([sys.executable, "-c", source]).returncode, 0)


def test_bad_arguments():
    with raises(ValueError, "out of range"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.NSIG])
    with raises(ValueError):
        signal.sigtimedwait([signal.SIGUSR1], -1)
    with raises(signal.ItimerError):
        signal.getitimer(-1)
    reader, writer = os.pipe()
    with raises(ValueError, "non-blocking"):
        signal.set_wakeup_fd(writer)
    os.close(reader)
    os.close(writer)


run_tests(globals())
