"""examples/wsgi_server.py, on loopback."""
import contextlib
import http.client
import os
import resource
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from checks import equal, raises, run_tests
from launch import ROOT, SKERRY, skerry

SERVER = ROOT / "examples/wsgi_server.py"
PATIENCE = 120
APPLICATION = '''
import os, sys, threading
from wsgiref.validate import validator

IDENTITY = os.urandom(8).hex().encode()

def stream(parts):
    for part in parts:
        if part is None:
            raise OSError("in the body")
        yield part

def unchecked(environ, start_response):
    path, headers = environ["PATH_INFO"], [("Content-Type", "text/plain")]
    if path == "/fail":
        raise TimeoutError("the application's own")
    if path == "/exit":
        sys.exit(3)
    while path == "/spin":
        pass
    if path == "/split":
        headers.append(("Location", environ["QUERY_STRING"] + "\\r\\nSet-Cookie: a=b"))
    if path == "/short":
        headers.append(("Content-Length", "10"))
    write = start_response("200 OK", headers)
    if path == "/held":
        write(b"begun ")
        sys.stdin.readline()
    body = {"/who": [IDENTITY], "/broken": [b"half", None], "/short": [], "/held": [b"ended"]}[path]
    return stream(body)

@validator
def echo(environ, start_response):
    body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    start_response("200 OK", [("Content-Type", "text/plain")])
    seen = [environ["PATH_INFO"], environ["QUERY_STRING"], environ.get("HTTP_X_USER", "")]
    return ["|".join(seen).encode("latin-1"), b"", b"|" + body]

def application(environ, start_response):
    return (echo if environ["PATH_INFO"].startswith("/echo") else unchecked)(environ, start_response)
'''


class Server:
    def __init__(self, process):
        self.process = process
        self.port = int(process.stdout.readline().split()[-1])

    def client(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE))

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def exchange(self, request):
        """All that the server says before it hangs up."""
        with self.connect() as connection, connection.makefile("rb") as stream:
            connection.sendall(request)
            return stream.read()

    def stop(self, status=0):
        self.process.terminate()
        equal(self.process.wait(PATIENCE), status)
        return self.process.stderr.read()


@contextlib.contextmanager
def serving(*options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "shop.py").write_text(APPLICATION)
        command = [SKERRY, SERVER, "shop:application", "--port", "0", "--workers", "2", "--keep-alive", "100", *options]
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
            try:
                yield Server(process)
            finally:
                process.kill()


def ask(client, *request, **options):
    client.request(*request, **options)
    response = client.getresponse()
    return response.status, response.read()


def check_requests(server):
    with server.client() as client, server.client() as other:
        assert ask(client, "GET", "/who") != ask(other, "GET", "/who"), "one worker took both connections"
        kept = client.sock
        equal(ask(client, "GET", "/echo/th%C3%A9?a=%20", headers={"X-User": "ann", "X_User": "root"}),
              (200, "/echo/thé|a=%20|ann|".encode()))
        large = os.urandom(1_500_000)
        equal(ask(client, "POST", "/echo", large), (200, b"/echo|||" + large))
        equal(ask(client, "POST", "/echo", iter([b"in ", b"chunks"])), (200, b"/echo|||in chunks"))
        equal(ask(client, "HEAD", "/echo"), (200, b""))
        equal(ask(client, "GET", "http://shop/echo?q"), (200, b"/echo|q||"))
        assert client.sock is kept
    old = server.exchange(b"GET /echo HTTP/1.0\r\n\r\n")
    assert old.endswith(b"\r\n\r\n/echo|||") and b"Connection: close" in old, old
    get = b"GET /echo HTTP/1.1\r\nHost: shop\r\n"
    equal(server.exchange(get + b"\r\n" + get + b"Connection: close\r\n\r\n").count(b"200 OK"), 2)
    with server.connect() as connection, connection.makefile("rb") as stream:
        connection.sendall(b"PUT /echo HTTP/1.1\r\nHost: shop\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n")
        equal(stream.readline(), b"HTTP/1.1 100 Continue\r\n")


def check_refusals(server):
    post = b"POST /echo HTTP/1.1\r\nHost: shop\r\n"
    chunked = post + b"Transfer-Encoding: chunked\r\n"
    for status, request in [
        (400, b"nonsense\r\n\r\n"), (400, b"GET / HTTP/1.1\r\n\r\n"), (400, b"GET / HTTP/1.0\n\n"),
        (400, post + b"Host: other\r\n\r\n"), (400, post + b"Name : value\r\n\r\n"),
        (400, post + b"Content-Length: -1\r\n\r\n"), (400, post + b"Content-Length: 1\r\n" * 2 + b"\r\n"),
        (400, chunked + b"Content-Length: 1\r\n\r\n"), (400, chunked + b"\r\n0x1\r\n"),
        (400, chunked + b"\r\n1\r\nab\r\n"), (413, post + b"Content-Length: 2000001\r\n\r\n" + bytes(100_000)),
        (413, chunked + b"\r\nffffff\r\n"), (414, b"GET /" + b"a" * 9000), (431, post + b"A: b\r\n" * 101),
        (431, post + (b"A: " + b"b" * 8000 + b"\r\n") * 5), (501, post + b"Transfer-Encoding: gzip\r\n\r\n"),
        (505, b"GET / HTTP/2.0\r\n\r\n"),
    ]:
        equal((request[:80], server.exchange(request)[:12]), (request[:80], b"HTTP/1.1 %d" % status))


def check_failures(server):
    for path in "/fail", "/exit", "/split", "/short":
        with server.client() as client:
            equal(ask(client, "GET", path), (500, b"Internal Server Error: the application failed\n"))
    with server.client() as client, raises(http.client.IncompleteRead):
        ask(client, "GET", "/broken")


def check_clean_shutdown(server):
    with server.client() as busy, server.connect() as idle:
        idle.sendall(b"HEAD /echo HTTP/1.1\r\nHost: shop\r\n\r\n")
        assert idle.recv(1000).endswith(b"\r\n\r\n")
        busy.request("GET", "/held")
        response = busy.getresponse()
        server.process.send_signal(signal.SIGINT)
        equal(idle.recv(1), b"")
        print(file=server.process.stdin, flush=True)
        equal(response.read(), b"begun ended")
    equal(server.process.wait(PATIENCE), 0)


def test_a_server_from_start_to_shutdown():
    with serving("--max-body", "2000000", "--timeout", "100") as server:
        check_requests(server)
        check_refusals(server)
        check_failures(server)
        check_clean_shutdown(server)
        log = server.process.stderr.read()
    assert "ERROR GET '/fail' failed" in log and "TimeoutError: the application's own" in log, log
    assert "AssertionError" not in log and "Warning" not in log, log


def test_timeouts_free_a_full_server():
    with serving("--timeout", "0.5", "--keep-alive", "1", "--workers", "1", "--max-connections", "1") as server:
        with server.connect() as silent:
            assert server.exchange(b"GET /echo HTTP/1.1\r\nHo").startswith(b"HTTP/1.1 408")
            silent.settimeout(0)
            equal(silent.recv(1), b"")
        answer = server.exchange(b"GET /spin HTTP/1.0\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 503"), answer
        assert "in unchecked" in server.stop()


def test_running_out_of_descriptors_is_survived():
    with serving("--workers", "1") as server:
        with server.client() as client:
            equal(ask(client, "GET", "/who")[0], 200)
            limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
            resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (32, limits[1]))
            with contextlib.ExitStack() as crowd:
                for _ in range(40):
                    crowd.enter_context(server.connect())
                assert any("cannot take a connection" in line for line in server.process.stderr)
                equal(ask(client, "GET", "/who")[0], 200)
                resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
        assert server.exchange(b"GET /echo HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.1 200")
        server.stop()


def test_a_request_that_outlasts_the_grace():
    with serving("--grace", "0.1", "--workers", "1") as server, server.client() as client:
        client.request("GET", "/held")
        client.getresponse()
        assert "still had 1 connections" in server.stop(status=1)


def test_an_application_that_cannot_be_loaded():
    done = skerry(SERVER, "no_such_module:application", "--port", 0, "--workers", 1, status=1)
    assert done.stdout == "" and "No module named 'no_such_module'" in done.stderr


run_tests(globals())
