"""Who wakes for an event on a descriptor, and what waiting costs."""
import os
import select
import socket
import threading
import time

import csp
from checks import equal, raises, run_tests


def let_tasks_run():
    csp.go(int).join()


def thread_status(thread_id, field):
    with open(f"/proc/self/task/{thread_id}/status") as status:
        return next(line.split()[1] for line in status if line.startswith(field))


def start_asleep(function):
    """Gives the thread and its id, once it sleeps."""
    ids = csp.Channel(1)

    def run():
        ids.send(os.readlink("/proc/thread-self").rpartition("/")[2])
        function()

    thread = threading.Thread(target=run)
    thread.start()
    thread_id = ids.recv()
    while True:
        time.sleep(0.001)
        if thread_status(thread_id, "State") == "S":
            return thread, thread_id


def test_no_waiting_task_starves():
    def echo(number):
        while near.recv(1):
            near.send(bytes([number]))

    near, far = socket.socketpair()
    with near, far:
        handles, served = [csp.go(echo, number) for number in range(30)], set()
        let_tasks_run()
        for _ in range(2 * len(handles)):
            far.send(b"x")
            served.update(far.recv(1))
        far.shutdown(socket.SHUT_WR)
        for handle in handles:
            handle.join()
    equal(served, set(range(30)))


def test_an_event_wakes_few_threads():
    def sleeps():
        return sum(int(thread_status(thread_id, "voluntary_ctxt")) for _, thread_id in threads)

    def echo():
        while byte := near.recv(1):
            near.send(byte)

    near, far = socket.socketpair()
    with near, far:
        threads, events = [start_asleep(echo) for _ in range(60)], 50
        before = sleeps()
        for _ in range(events):
            far.send(b"x")
            far.recv(1)
        sleeps_for_each = (sleeps() - before) / events
        far.shutdown(socket.SHUT_WR)
        for thread, _ in threads:
            thread.join()
    assert sleeps_for_each < len(threads) / 3, sleeps_for_each


def test_a_cancelled_waiter_passes_the_event_on():
    for cancelled in range(1, 4):
        reader, writer = os.pipe()
        handles = [csp.go(os.read, reader, 1) for _ in range(4)]
        let_tasks_run()
        for handle in handles[:cancelled]:
            handle.cancel()
        os.write(writer, b"xxxx")
        equal([handle.join() for handle in handles[cancelled:]], [b"x"] * (4 - cancelled))
        os.close(reader)
        os.close(writer)


def test_closing_a_socket_wakes_every_waiter():
    def refused():
        with raises(OSError, "Bad file"):
            near.recv(1)

    near, far = socket.socketpair()
    thread, _ = start_asleep(refused)
    handles = [csp.go(refused) for _ in range(4)]
    let_tasks_run()
    near.close()
    for handle in *handles, thread:
        handle.join()
    far.close()


def test_waiting_threads_open_nothing():
    pairs = [socket.socketpair() for _ in range(10)]
    before = len(os.listdir("/proc/self/fd"))
    threads = [start_asleep(lambda: near.recv(1))[0] for near, _ in pairs]
    equal(len(os.listdir("/proc/self/fd")), before)
    for (near, far), thread in zip(pairs, threads):
        far.close()
        thread.join()
        near.close()


def test_many_tasks_on_many_descriptors():
    def serve_all():
        pipes = [os.pipe() for _ in range(40)]
        handles = [csp.go(os.read, reader, 1) for reader, _ in pipes]
        let_tasks_run()
        for (reader, writer), handle in zip(pipes, handles):
            os.write(writer, b"x")
            equal(handle.join(), b"x")
            os.close(reader)
            os.close(writer)

    csp.spawn(serve_all).join()


def test_a_hang_up_that_does_not_count_lets_select_sleep():
    """A thread that spins is never seen asleep."""
    (hung_up, writer), (stop, stopper) = os.pipe(), os.pipe()
    os.close(writer)
    thread, thread_id = start_asleep(lambda: select.select([stop], [], [hung_up]))
    states = [thread_status(thread_id, "State") for _ in range(200)]
    os.close(stopper)
    thread.join()
    assert "S" in states
    os.close(hung_up)
    os.close(stop)


def test_interpreters_share_a_listener():
    def serve(descriptor):
        with socket.socket(fileno=descriptor) as listener:
            while True:
                listener.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        handles = [csp.spawn(serve, os.dup(server.fileno())) for _ in range(3)]
        for _ in range(100):
            with socket.create_connection(server.getsockname()) as client:
                equal(client.recv(1), b"")
        for handle in handles:
            assert not handle.done()
            handle.cancel()
            with raises(csp.Stopped):
                handle.join()
        assert os.get_blocking(server.fileno())


run_tests(globals())
