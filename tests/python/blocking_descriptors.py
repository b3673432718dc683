"""A blocking call on a socket, pipe or terminal means what POSIX says."""
import errno
import fcntl
import io
import os
import resource
import select
import signal
import socket
import struct
import subprocess
import tempfile
import termios
import threading

from checks import equal, raises, run_tests

BRIEFLY = struct.pack("ll", 0, 20_000)
LONG = bytes(range(256)) * 8192


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    return thread


def tcp_pair():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return socket.create_connection(server.getsockname()), server.accept()[0]


def test_the_receive_timeout_option():
    near, far = socket.socketpair()
    with near, far, near.dup() as twin:
        thread = in_thread(far.send, b"x")
        equal(near.recv(1), b"x")
        thread.join()
        twin.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, BRIEFLY)
        for receive in (near.recv, near.recvfrom, near.recvmsg, lambda size: os.read(near.fileno(), size),
                        lambda size: os.readv(near.fileno(), [bytearray(size)])):
            with raises(BlockingIOError):
                receive(1)
        far.send(b"ab")
        equal(near.recv(9, socket.MSG_WAITALL), b"ab")
        far.send(b"cd")
        equal(near.recvmsg(9, 0, socket.MSG_WAITALL)[0], b"cd")


def test_the_send_timeout_option():
    for send in (socket.socket.send, lambda end, data: end.sendmsg([data]),
                 lambda end, data: os.write(end.fileno(), data)):
        near, far = socket.socketpair()
        with near, far:
            near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, BRIEFLY)
            assert 0 < send(near, LONG) < len(LONG)
            with raises(BlockingIOError):
                send(near, LONG)
            with raises(BlockingIOError):
                near.sendall(LONG)


def test_the_timeout_options_in_accept_and_connect():
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(folder + "/socket")
        server.listen(0)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, BRIEFLY)
        with raises(BlockingIOError):
            server.accept()
        with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as second:
            first.connect(server.getsockname())
            second.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, BRIEFLY)
            equal(second.connect_ex(server.getsockname()), errno.EAGAIN)


def test_flags_of_a_receive():
    near, far = tcp_pair()
    with near, far:
        with raises(BlockingIOError):
            near.recv(1, socket.MSG_DONTWAIT)
        with raises(BlockingIOError):
            near.recvmsg(1, 0, socket.MSG_ERRQUEUE)
        far.send(b"ab")
        select.select([near], [], [])
        equal(near.recv(9, socket.MSG_WAITALL | socket.MSG_DONTWAIT), b"ab")
        far.send(b"c")
        thread = in_thread(far.send, b"d")
        equal(near.recv(2, socket.MSG_WAITALL | socket.MSG_PEEK), b"cd")
        thread.join()
        equal(near.recv(2), b"cd")
        near.settimeout(0.01)
        with raises(TimeoutError):
            near.recv(1, socket.MSG_DONTWAIT)


def test_modes_are_obeyed_and_left_alone():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        client.connect(server.getsockname())
        with server.accept()[0] as peer:
            assert all(os.get_blocking(end.fileno()) for end in (server, client, peer))
            os.set_blocking(peer.fileno(), False)
            with raises(BlockingIOError):
                peer.recv(1)
            with raises(OSError, "Invalid argument"):
                client.accept()
        os.set_blocking(server.fileno(), False)
        with raises(BlockingIOError):
            server.accept()
        with socket.socket() as late:
            os.set_blocking(late.fileno(), False)
            late.connect_ex(server.getsockname())
            assert not os.get_blocking(late.fileno())


def test_one_write_is_one_message():
    for kind in socket.SOCK_DGRAM, socket.SOCK_SEQPACKET:
        near, far = socket.socketpair(socket.AF_UNIX, kind)
        with near, far, open(near.fileno(), "wb", buffering=0, closefd=False) as raw:
            os.write(near.fileno(), bytes(10_000))
            os.writev(near.fileno(), [bytes(5000), bytes(6000)])
            raw.write(bytes(12_000))
            os.write(near.fileno(), b"")
            equal([len(far.recv(65536)) for _ in range(4)], [10_000, 11_000, 12_000, 0])
            with raises(OSError, "too long"):
                os.write(near.fileno(), LONG * 8)


def test_short_writes_to_a_pipe_do_not_mix():
    def write_records(letter):
        for _ in range(40):
            os.writev(writer, [letter * 96, letter * (select.PIPE_BUF - 96)])

    reader, writer = os.pipe()
    threads = [in_thread(write_records, letter) for letter in (b"a", b"b", b"c")]
    with open(reader, "rb") as pipe:
        equal({len(set(pipe.read(select.PIPE_BUF))) for _ in range(120)}, {1})
    for thread in threads:
        thread.join()
    os.close(writer)


def test_the_wrong_end_of_a_pipe():
    reader, writer = os.pipe()
    with raises(OSError, "Bad file"):
        os.read(writer, 1)
    with raises(OSError, "Bad file"):
        os.write(reader, b"x")
    os.close(reader)
    os.close(writer)


def test_a_shutdown_ends_the_wait_for_a_datagram():
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    with near, far:
        thread = in_thread(near.shutdown, socket.SHUT_RD)
        equal(near.recvfrom(1), (b"", None))
        thread.join()


def test_a_terminal_with_a_read_timeout():
    master, slave = os.openpty()
    settings = termios.tcgetattr(slave)
    settings[3] &= ~termios.ICANON
    settings[6][termios.VMIN], settings[6][termios.VTIME] = 0, 1
    termios.tcsetattr(slave, termios.TCSANOW, settings)
    equal(os.read(slave, 1), b"")
    os.close(master)
    os.close(slave)


def test_hang_ups():
    reader, writer = os.pipe()
    os.close(writer)
    equal(select.select([], [reader], [reader], 0.01), ([], [], []))
    equal(select.select([reader], [], [reader]), ([reader], [], []))
    for watcher in select.poll(), select.epoll():
        watcher.register(reader, 0)
        equal(watcher.poll(), [(reader, select.POLLHUP)])
    os.close(reader)


class Alarm(Exception):
    pass


def once_pipe_is_full(reader, action, write):
    """Calls `write`, and has a signal's handler call `action` once that is blocked."""
    def handle(*_):
        waiting = struct.unpack("i", fcntl.ioctl(reader, termios.FIONREAD, bytes(4)))[0]
        if waiting < fcntl.fcntl(reader, fcntl.F_GETPIPE_SZ):
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        else:
            action()

    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    return write()


def test_a_signal_cuts_a_long_write_short():
    reader, writer = os.pipe()
    count = once_pipe_is_full(reader, int, lambda: os.write(writer, LONG))
    equal(os.read(reader, len(LONG)), LONG[:count])
    os.close(reader)
    os.close(writer)


def test_an_interrupted_buffered_write_is_not_repeated():
    def interrupt():
        raise Alarm

    reader, writer = os.pipe()
    with io.open(writer, "wb") as pipe, raises(Alarm):
        once_pipe_is_full(reader, interrupt, lambda: pipe.write(LONG))
    with open(reader, "rb") as pipe:
        assert LONG.startswith(pipe.read())


def test_the_signal_for_urgent_data_is_the_programs():
    seen = []
    signal.signal(signal.SIGURG, lambda *_: seen.append(1))
    test_a_signal_cuts_a_long_write_short()
    equal(seen, [])
    signal.raise_signal(signal.SIGURG)
    equal(seen, [1])
    signal.signal(signal.SIGURG, signal.SIG_IGN)
    test_a_signal_cuts_a_long_write_short()


def test_waiting_needs_no_descriptor():
    pairs, got = [socket.socketpair() for _ in range(20)], []
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        lowest_free = os.dup(0)
        os.close(lowest_free)
        resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
        threads = [in_thread(lambda end: got.append(end.recv(1)), near) for near, _ in pairs]
        threads.append(in_thread(child.wait))
        for _, far in pairs:
            far.send(b"x")
        child.stdin.close()
        for thread in threads:
            thread.join()
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    equal(got, [b"x"] * 20)
    for near, far in pairs:
        near.close()
        far.close()


run_tests(globals())
