"""Loads an HTTP server on loopback with wrk. usage: serving.py WORKERS SERVER... SECONDS

SERVER is the command that starts examples/wsgi_server.py or gunicorn. It prints the milliseconds for each request,
which is the inverse of the rate, and the answer. The application is in this file too.
"""
import http.client
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

HOST = "127.0.0.1"
APPLICATION = "serving:application"
CONNECTIONS_FOR_A_WORKER = 4
WARM_UP_REQUESTS = 20


def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    """Counts primes, for a millisecond or two."""
    count = sum(all(n % d for d in range(3, int(n**0.5) + 1, 2)) for n in range(100_001, 102_001, 2))
    body = b"%d" % count
    start_response("200 OK", [("Content-Type", "text/plain"), ("Content-Length", str(len(body)))])
    return [body]


@contextmanager
def running(command: list[str]) -> Iterator[int]:
    """Gives the port. gunicorn keeps its `sync` workers, which are the kind for work that computes."""
    is_gunicorn = Path(command[0]).name == "gunicorn"
    with socket.create_server((HOST, 0)) as listener:
        own = ["--bind", f"fd://{listener.fileno()}", "--preload", "--no-control-socket", "--log-level", "warning"]
        options = own if is_gunicorn else ["--host", HOST, "--port", "0"]
        with subprocess.Popen([*command, *options, APPLICATION], cwd=Path(__file__).parent, stdout=subprocess.PIPE,
                              pass_fds=[listener.fileno()]) as server:
            assert server.stdout is not None
            try:
                yield listener.getsockname()[1] if is_gunicorn else int(server.stdout.readline().split()[-1])
            finally:
                server.terminate()


def ask(port: int) -> str:
    with closing(http.client.HTTPConnection(HOST, port, timeout=30)) as client:
        client.request("GET", "/")
        return client.getresponse().read().decode()


def main(workers: int, command: list[str], seconds: int) -> None:
    with running([*command, "--workers", str(workers)]) as port:
        answer, = {ask(port) for _ in range(WARM_UP_REQUESTS * workers)}
        load = ["wrk", "-t1", f"-c{CONNECTIONS_FOR_A_WORKER * workers}", f"-d{seconds}s", f"http://{HOST}:{port}/"]
        report = subprocess.check_output(load, text=True)
    rate = re.search(r"Requests/sec: +([0-9.]+)", report)
    if rate is None or "Non-2xx" in report or "Socket errors" in report:
        sys.exit(report)
    print(1000 / float(rate[1]), answer)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:-1], int(sys.argv[-1]))
