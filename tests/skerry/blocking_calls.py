"""Ordinary blocking code parks only its task."""
import asyncio
import http.server
import itertools
import logging
import operator
import os
import queue
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request

import csp
from checks import equal, raises, run_tests


def parks(wait, wake):
    handle = csp.go(wait)
    csp.go(int).join()
    assert not handle.done()
    wake()
    return handle.join()


def test_queues_events_pipes_and_children():
    items, event, (read, write) = queue.Queue(), threading.Event(), os.pipe()
    equal(parks(items.get, lambda: items.put(1)), 1)
    equal(parks(event.wait, event.set), True)
    equal(parks(lambda: select.select([read], [], [])[0], lambda: os.write(write, b"a")), [read])
    equal(parks(lambda: os.read(read, 1) + os.read(read, 1), lambda: os.write(write, b"b")), b"ab")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        equal(parks(child.wait, child.stdin.close), 0)


def test_vectors_messages_files_and_events():
    near, far = socket.socketpair()
    equal(parks(lambda: os.readv(far.fileno(), [bytearray(2)]), lambda: near.sendmsg([b"a"])), 1)
    equal(parks(lambda: far.recvmsg(2)[0], lambda: os.writev(near.fileno(), [b"b"])), b"b")
    long = bytes(1 << 21)
    with near, far, tempfile.TemporaryFile() as file:
        file.write(long), file.flush()
        for send in (lambda: near.sendmsg([long]), lambda: os.writev(near.fileno(), [long]),
                     lambda: os.sendfile(near.fileno(), file.fileno(), 0, len(long))):
            equal(parks(send, lambda: equal(far.recvmsg(len(long), 0, socket.MSG_WAITALL)[0], long)), len(long))
    event = os.eventfd(0)
    equal(parks(lambda: os.eventfd_read(event), lambda: os.eventfd_write(event, 3)), 3)
    os.close(event)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        equal(parks(lambda: os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT).si_status, child.stdin.close), 0)


def test_a_lock_that_is_retaken_at_once_reaches_every_waiter():
    lock, served = threading.Lock(), []

    def visit(number):
        with lock:
            served.append(number)

    lock.acquire()
    visitors = [csp.go(visit, number) for number in range(5)]
    for _ in range(10):
        csp.go(int).join()
        lock.release()
        lock.acquire()
    equal(sorted(served), [0, 1, 2, 3, 4])
    for visitor in visitors:
        visitor.join()


def test_http_between_tasks():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.path.encode())

        def log_message(self, *details):
            pass

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        clients = [csp.go(lambda n: opener.open(f"http://127.0.0.1:{server.server_port}/{n}").read(), n) for n in "abc"]
        for _ in clients:
            server.handle_request()
        equal([client.join() for client in clients], [b"/a", b"/b", b"/c"])


def test_short_tasks_leak_nothing():
    def work():
        threading.current_thread()
        logger.warning("heard by nobody")

    logger = logging.Logger("quiet")
    logger.addHandler(logging.NullHandler())
    sizes = []
    for _ in range(2):
        for _ in range(20000):
            csp.go(work).join()
        sizes.append(csp.stats()["memory_bytes"])
    assert sizes[1] - sizes[0] < 20000, sizes
    equal(threading.active_count(), 1)


def test_asyncio_in_several_interpreters():
    async def talk(number):
        (reader, one), (_, writer) = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        writer.write(b"%d\n" % number)
        line = await reader.readline()
        one.close(), writer.close()
        return await asyncio.to_thread(int, line)

    equal([handle.join() for handle in [csp.spawn(lambda n: asyncio.run(talk(n)), n) for n in range(4)]], [0, 1, 2, 3])


def test_opening_a_named_pipe_parks_only_the_task():
    def send(path):
        with open(path, "w") as pipe:
            pipe.write("through")

    def receive(path):
        with open(path) as pipe:
            return pipe.read()

    with tempfile.TemporaryDirectory() as folder:
        os.mkfifo(path := folder + "/pipe")
        for order in (send, receive), (receive, send):
            equal({handle.join() for handle in [csp.go(end, path) for end in order]}, {None, "through"})


def lets_another_task_run(function, *arguments):
    """No Python code runs between the calls, so only one of them can let the other task in."""
    ran = []
    csp.go(ran.append, True)
    calls = itertools.starmap(function, itertools.repeat(arguments, 2000))
    return any(map(operator.itemgetter(1), zip(calls, itertools.repeat(ran))))


def test_long_transfers_let_other_tasks_run():
    data = bytes(range(256)) * 8192
    with tempfile.TemporaryFile() as file:
        assert lets_another_task_run(os.pwrite, file.fileno(), data, 0)
        assert lets_another_task_run(os.pread, file.fileno(), len(data), 0)
        csp.go(csp.select, done := csp.Channel())
        equal(file.read(), data)
        equal((file.write(data), file.seek(0), os.read(file.fileno(), 1 << 23)), (len(data), 0, data * 2))
        done.close()


def test_slow_file_calls_let_other_tasks_run():
    with tempfile.TemporaryDirectory() as folder:
        os.mkdir(folder + "/a")
        for link in range(35):  # a path that takes the kernel 50,000 steps
            os.symlink("a/../" * 750 + (str(link - 1) if link else "a"), slow := f"{folder}/{link}")
        for function, *arguments in [os.stat], [os.listdir], [os.access, os.R_OK], [os.chmod, 0o700]:
            assert csp.spawn(lets_another_task_run, function, slow, *arguments).join()
        csp.go(csp.select, done := csp.Channel())
        for _ in range(3):  # an error comes back from the other thread
            with raises(FileNotFoundError):
                os.stat(slow + "/missing")
        done.close()


def test_a_woken_task_goes_first_under_the_responsive_policy():
    def outrun_a_slice():
        def spin():
            while True:
                pass

        sys.setswitchinterval(3600)
        csp.go(spin)
        for _ in range(3):
            time.sleep(0.001)
        return "woke"

    equal(csp.spawn(outrun_a_slice, gil="responsive").join(), "woke")


run_tests(globals())
