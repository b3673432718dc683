"""TLS among tasks and threads: HTTPS from a task for each connection, waits, cancelling and limits."""
import contextlib
import gc
import http.client
import http.server
import signal
import socket
import ssl
import sys
import tempfile
import threading
import weakref

import csp
from certificates import client_context, make_certificate, server_context
from checks import equal, raises, run_tests


def let_tasks_run():
    csp.go(int).join()


class Greeter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = f"hello, {self.path[1:]}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def https_server():
    """Gives its port, and a channel of the reasons for which handshakes failed."""
    def serve(plain, address):
        try:
            with context.wrap_socket(plain, server_side=True) as connection:
                Greeter(connection, address, None)
        except ssl.SSLError as error:
            failures.send(error.reason)

    def accept():
        while True:
            handles.append(csp.go(serve, *listener.accept()))

    context, failures, handles = server_context(CERTIFICATE), csp.Channel(10), []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        acceptor = csp.go(accept)
        yield listener.getsockname()[1], failures
        cancel(acceptor)
    for handle in handles:
        handle.join()


def cancel(handle):
    handle.cancel()
    with raises(csp.Stopped, "cancelled"):
        handle.join()


def get(host, port, path, context):
    with contextlib.closing(http.client.HTTPSConnection(host, port, context=context)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


@contextlib.contextmanager
def unshaken_pair(client=None, server=None):
    near, far = socket.socketpair()
    client, server = client or client_context(CERTIFICATE), server or server_context(CERTIFICATE)
    near = client.wrap_socket(near, server_hostname="localhost", do_handshake_on_connect=False)
    with near, server.wrap_socket(far, server_side=True, do_handshake_on_connect=False) as far:
        yield near, far


@contextlib.contextmanager
def connected_pair():
    with unshaken_pair() as (near, far):
        handshake = csp.go(far.do_handshake)
        near.do_handshake()
        handshake.join()
        yield near, far


def receive(connection, size):
    data = bytearray()
    while len(data) < size:
        piece = connection.recv(size - len(data))
        assert piece, "the connection ended early"
        data += piece
    return bytes(data)


def test_https_from_a_task_for_each_connection():
    context = client_context(CERTIFICATE)
    with https_server() as (port, failures):
        # A client that never speaks holds up only its own task.
        with socket.create_connection(("127.0.0.1", port)):
            handles = [csp.go(get, "localhost", port, f"/{number}", context) for number in range(10)]
            equal([handle.join() for handle in handles], [b"hello, %d" % number for number in range(10)])
        failures.recv()


def test_requests_as_the_client():
    sys.path.append("/usr/lib/python3/dist-packages")
    import requests

    def fetch(trusted):
        # A session would go on trusting what it trusted before.
        with requests.Session() as session:
            session.trust_env = False  # so that no proxy is used
            return session.get(f"https://localhost:{port}/you", verify=trusted).text

    with https_server() as (port, _):
        equal(fetch(CERTIFICATE), "hello, you")
        with raises(requests.exceptions.SSLError, "CERTIFICATE_VERIFY_FAILED"):
            fetch(STRANGER)


def test_a_wrong_certificate_and_a_wrong_name():
    with https_server() as (port, failures):
        with raises(ssl.SSLCertVerificationError, "self-signed certificate"):
            get("localhost", port, "/", client_context(STRANGER))
        equal(failures.recv(), "TLSV1_ALERT_UNKNOWN_CA")
        with raises(ssl.SSLCertVerificationError, "not valid for '127.0.0.1'"):
            get("127.0.0.1", port, "/", client_context(CERTIFICATE))
        equal(failures.recv(), "SSLV3_ALERT_BAD_CERTIFICATE")
        with raises(ssl.SSLCertVerificationError):
            get("localhost", port, "/", None)


def test_both_ends_read_and_write_at_once():
    class Thread(threading.Thread):
        def __init__(self, function, *arguments):
            super().__init__(target=lambda: setattr(self, "result", function(*arguments)))
            self.start()

        def join(self):
            super().join()
            return self.result

    data = bytes(range(256)) * 4096
    for start in csp.go, Thread:
        # The reads and the writes share the handshake too.
        with unshaken_pair() as ends:
            writers = [start(end.sendall, data) for end in ends]
            readers = [start(receive, end, len(data)) for end in ends]
            equal([reader.join() == data for reader in readers], [True, True])
            for writer in writers:
                writer.join()


def test_writes_do_not_mix():
    size = 600_000
    with connected_pair() as (near, far):
        writers = [csp.go(near.sendall, letter * size) for letter in (b"a", b"b")]
        equal({receive(far, size), receive(far, size)}, {b"a" * size, b"b" * size})
        for writer in writers:
            writer.join()


def test_readers_share_a_record():
    with connected_pair() as (near, far):
        readers = [csp.go(far.recv, 1) for _ in range(3)]
        let_tasks_run()
        near.sendall(b"abc")
        equal(sorted(reader.join() for reader in readers), [b"a", b"b", b"c"])


def test_timeouts():
    with unshaken_pair() as (near, _):
        near.settimeout(0.01)
        with raises(TimeoutError, "handshake"):
            near.do_handshake()
    with connected_pair() as (near, _):
        near.settimeout(0.01)
        with raises(TimeoutError, "read"):
            near.recv(1)
        with raises(TimeoutError, "write"):
            near.sendall(bytes(20_000_000))


def test_a_cancelled_read_loses_nothing():
    with connected_pair() as (near, far):
        reader = csp.go(near.recv, 10)
        let_tasks_run()
        cancel(reader)
        far.sendall(b"later")
        equal(near.recv(10), b"later")


def test_closing_ends_a_read():
    with connected_pair() as (near, _):
        reader = csp.go(near.recv, 10)
        let_tasks_run()
        near.close()
        with raises(OSError, "Bad file descriptor"):
            reader.join()


def test_ctrl_c_ends_a_read():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with connected_pair() as (near, _):
        with raises(KeyboardInterrupt):
            sender = csp.go(signal.raise_signal, signal.SIGINT)
            near.recv(10)
        sender.join()
    signal.signal(signal.SIGINT, previous)


def test_a_handler_cannot_write_inside_a_write():
    def interrupt_the_write():
        far.recv(1)
        signal.raise_signal(signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, lambda *_: near.send(b"x"))
    with connected_pair() as (near, far):
        sender = csp.go(interrupt_the_write)
        with raises(RuntimeError, "reentrant"):
            near.sendall(bytes(20_000_000))
        sender.join()
    signal.signal(signal.SIGUSR1, previous)


def test_keys_cannot_change_during_a_handshake():
    with unshaken_pair() as (near, far):
        near.setblocking(False)
        far.setblocking(False)
        for end in near, far:
            with raises(ssl.SSLWantReadError):
                end.do_handshake()
        with raises(ValueError, "middle of a handshake"):
            far.context = server_context(STRANGER)


def test_a_callback_may_wait_and_be_cancelled():
    def wait_for_ever(connection, name, _):
        with raises(RuntimeError, "own callback"):
            connection.recv(1)
        names.send(name)
        csp.Channel().recv()

    names, server = csp.Channel(), server_context(CERTIFICATE)
    server.sni_callback = wait_for_ever
    with unshaken_pair(server=server) as (near, far):
        serving, connecting = csp.go(far.do_handshake), csp.go(near.do_handshake)
        equal(names.recv(), "localhost")
        server.set_ciphers("HIGH")
        cancel(serving)
        with raises(ssl.SSLError, "ALERT_INTERNAL_ERROR"):
            connecting.join()


def test_a_callback_does_not_disturb_the_error():
    def fail_elsewhere():
        with raises(ssl.SSLError):
            spare.set_ciphers("none such")

    client, spare = client_context(STRANGER), client_context(STRANGER)
    client._msg_callback = lambda *_: csp.go(fail_elsewhere).join()
    with unshaken_pair(client) as (near, far):
        serving = csp.go(far.do_handshake)
        with raises(ssl.SSLCertVerificationError, "self-signed"):
            near.do_handshake()
        with raises(ssl.SSLError, "UNKNOWN_CA"):
            serving.join()


def test_a_cycle_through_a_callback_is_collected():
    server = server_context(CERTIFICATE)
    connection = server.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_side=True)
    server.sni_callback = lambda *_, kept=connection: None
    reference = weakref.ref(server)
    del server, connection
    gc.collect()
    assert reference() is None


def fill_a_queue():
    import _ssl
    queue, piece = _ssl.MemoryBIO(), bytes(1 << 20)
    with raises(MemoryError):
        for _ in range(100):
            queue.write(piece)
    return queue.pending


def test_a_queue_counts_against_the_memory_limit():
    limit = 20 << 20
    assert 0 < csp.spawn(fill_a_queue, memory_limit=limit).join() < limit


with tempfile.TemporaryDirectory() as folder:
    CERTIFICATE = make_certificate(folder, "server")
    STRANGER = make_certificate(folder, "stranger")
    run_tests(globals())
