"""Waits for signals, for named pipes and in `splice` park only their task, and can be cancelled."""
import os
import signal
import socket
import subprocess
import tempfile
import threading

import csp
from checks import equal, raises, run_tests


def start(function, *arguments):
    """Gives the task once it waits. It could not have let this one go on if it had blocked the thread."""
    begun = csp.Channel(1)
    task = csp.go(lambda: begun.send(None) or function(*arguments))
    begun.recv()
    assert not task.done()
    return task


def test_sigwait():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
    waiter = start(signal.sigwait, [signal.SIGUSR2])
    os.kill(os.getpid(), signal.SIGUSR2)
    equal(waiter.join(), signal.SIGUSR2)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGUSR2])

    waiter = start(signal.sigwait, [signal.SIGUSR2])
    waiter.cancel()
    with raises(csp.Stopped):
        waiter.join()
    assert signal.SIGUSR2 not in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_a_thread_that_has_ended():
    ended = csp.go(threading.get_ident).join()
    with raises(ProcessLookupError):
        signal.pthread_kill(ended, 0)


def test_splice():
    reader, writer = os.pipe()
    near, far = socket.socketpair()
    with near, far:
        mover = start(os.splice, near.fileno(), writer, 100)
        far.send(b"there")
        equal(mover.join(), 5)
        equal(os.read(reader, 100), b"there")
        mover = start(os.splice, reader, near.fileno(), 100)
        os.write(writer, b"back")
        equal(mover.join(), 4)
        equal(far.recv(100), b"back")
    os.close(reader)
    os.close(writer)


def test_each_end_of_a_named_pipe_waits_for_the_other():
    def open_and_close(flags):
        os.close(os.open(path, flags))

    with tempfile.TemporaryDirectory() as folder:
        os.mkfifo(path := folder + "/pipe")
        for first, second in (os.O_RDONLY, os.O_WRONLY), (os.O_WRONLY, os.O_RDONLY):
            abandoned = start(open_and_close, first)
            abandoned.cancel()
            with raises(csp.Stopped):
                abandoned.join()
            early = start(open_and_close, first)
            open_and_close(second)
            early.join()


def test_other_code_cannot_run_in_a_child():
    with raises(NotImplementedError, "needs fork"):
        subprocess.run(["true"], preexec_fn=lambda: None)


run_tests(globals())
