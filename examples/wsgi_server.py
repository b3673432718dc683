"""An HTTP/1.1 server that runs a WSGI application on all cores, from one listening socket.

usage: wsgi_server.py MODULE:NAME [--port 8000] [--workers N]. See --help for the timeouts and limits.

The main interpreter accepts, and hands each connection to the worker that has fewest. A worker is an interpreter with
its own import of the application, and a task for each connection. So the application must be safe for threads.

SIGTERM or Ctrl-C stops the accepting, and lets the requests that are under way finish. If a worker fails, the server
stops likewise with status 1, for whatever runs it to start it again. It has no TLS: put a proxy in front for that.
"""
import argparse
import email.utils
import errno
import importlib
import io
import logging
import os
import re
import resource
import signal
import socket
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import IO, Any, TypeVar
from wsgiref.types import WSGIApplication, WSGIEnvironment
from wsgiref.util import is_hop_by_hop

import csp

T = TypeVar("T")

LONGEST_LINE = 8192
MOST_HEADERS = 100
BLOCK_SIZE = 65536
LARGEST_BODY_IN_MEMORY = 1 << 20
LAST_CALL_SECONDS = 0.25  # in a shutdown, for a request that is already on its way
LINGER_SECONDS = 2.0

TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
TEXT = r"[\t\x20-\x7e\x80-\xff]*"
REQUEST_LINE = re.compile(rf"({TOKEN}) ([\x21-\x7e\x80-\xff]+) (HTTP/[0-9]\.[0-9])")
ABSOLUTE_TARGET = re.compile(r"https?://([^/?]*)(.*)", re.IGNORECASE)
HEADER_LINE = re.compile(rf"({TOKEN}):({TEXT})")
HEADER_NAME = re.compile(TOKEN)
HEADER_VALUE = re.compile(TEXT)
STATUS = re.compile(rf"[2-5][0-9][0-9] {TEXT}")
LENGTH = re.compile(r"[0-9]{1,18}")
CHUNK_LINE = re.compile(rf"([0-9A-Fa-f]{{1,15}})[ \t]*(?:;{TEXT})?")

log = logging.getLogger("wsgi_server")


@dataclass(frozen=True)
class Settings:
    application: str
    host: str
    port: int
    workers: int
    timeout: float
    keep_alive: float
    grace: float
    max_body: int
    max_head: int
    max_connections: int
    access_log: bool


class Refusal(Exception):
    """The request is answered with this status, and the connection is closed."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Disconnected(Exception):
    """The client has gone. It is no OSError, so that the application's own are told from it."""


class Overdue(Exception):
    """It is no TimeoutError, for the same reason."""


def within(seconds: float, step: Callable[[], T]) -> T:
    """Limits the whole step. A socket's timeout would not: a client could send one byte at a time for ever."""
    task = csp.go(step)
    try:
        csp.select(task, timeout=seconds)
    except TimeoutError:
        task.cancel()
        try:
            return task.join()
        except csp.Stopped as stopped:
            raise Overdue(stopped.where) from None
    return task.join()


class RequestReader:
    """Reads one request, whole. It refuses whatever a proxy in front might have framed differently."""

    def __init__(self, connection: socket.socket, stream: IO[bytes], settings: Settings) -> None:
        self.connection = connection
        self.stream = stream
        self.settings = settings
        self.room_in_head = settings.max_head

    def read(self) -> WSGIEnvironment:
        # Some clients end a body with a line that they do not count.
        if_too_long = HTTPStatus.REQUEST_URI_TOO_LONG
        request_line = self.head_line(if_too_long) or self.head_line(if_too_long)
        parts = REQUEST_LINE.fullmatch(request_line)
        if parts is None:
            raise Refusal(HTTPStatus.BAD_REQUEST, "the request line is malformed")
        method, target, version = parts.groups()
        if version not in ("HTTP/1.0", "HTTP/1.1"):
            raise Refusal(HTTPStatus.HTTP_VERSION_NOT_SUPPORTED, "only HTTP/1.0 and HTTP/1.1 are spoken here")
        environ: WSGIEnvironment = self.headers()
        if version == "HTTP/1.1" and "HTTP_HOST" not in environ or "," in environ.get("HTTP_HOST", ""):
            raise Refusal(HTTPStatus.BAD_REQUEST, "there must be one Host header")
        if absolute := ABSOLUTE_TARGET.fullmatch(target):
            environ["HTTP_HOST"] = absolute[1]
            target = "/" + absolute[2].removeprefix("/")
        if not target.startswith("/") and (method, target) != ("OPTIONS", "*"):
            raise Refusal(HTTPStatus.BAD_REQUEST, "the target is not a path")
        path, _, query = target.partition("?")
        environ.update(REQUEST_METHOD=method, PATH_INFO=urllib.parse.unquote(path, "latin-1"), QUERY_STRING=query,
                       SERVER_PROTOCOL=version)
        environ["wsgi.input"] = self.body(environ)
        return environ

    def line(self, if_too_long: HTTPStatus) -> str:
        data = self.stream.readline(LONGEST_LINE)
        if data.endswith(b"\r\n"):
            return data[:-2].decode("latin-1")
        if data.endswith(b"\n"):
            raise Refusal(HTTPStatus.BAD_REQUEST, "a line does not end with CRLF")
        if len(data) == LONGEST_LINE:
            raise Refusal(if_too_long, f"a line is longer than {LONGEST_LINE} bytes")
        raise Disconnected

    def head_line(self, if_too_long: HTTPStatus = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE) -> str:
        line = self.line(if_too_long)
        self.room_in_head -= len(line) + len("\r\n")
        if self.room_in_head < 0:
            raise Refusal(if_too_long, f"the head is longer than {self.settings.max_head} bytes")
        return line

    def headers(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for count, line in enumerate(iter(self.head_line, "")):
            if count == MOST_HEADERS:
                raise Refusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, f"there are more than {MOST_HEADERS} headers")
            parts = HEADER_LINE.fullmatch(line)
            if parts is None:
                raise Refusal(HTTPStatus.BAD_REQUEST, "a header is malformed")
            name, value = parts[1], parts[2].strip(" \t")
            if "_" in name:
                continue  # X_User would pass for the X-User that a proxy vouches for.
            key = name.upper().replace("-", "_")
            if key not in ("CONTENT_LENGTH", "CONTENT_TYPE"):
                key = "HTTP_" + key
            separator = "; " if key == "HTTP_COOKIE" else ","
            found[key] = found[key] + separator + value if key in found else value
        return found

    def body(self, environ: WSGIEnvironment) -> IO[bytes]:
        coding = environ.pop("HTTP_TRANSFER_ENCODING", None)
        is_old = environ["SERVER_PROTOCOL"] == "HTTP/1.0"
        if coding is not None and (is_old or "CONTENT_LENGTH" in environ):
            raise Refusal(HTTPStatus.BAD_REQUEST, "the length of the body is ambiguous")
        if coding is not None and coding.lower() != "chunked":
            raise Refusal(HTTPStatus.NOT_IMPLEMENTED, "the only transfer coding is chunked")
        if not LENGTH.fullmatch(environ.get("CONTENT_LENGTH", "0")):
            raise Refusal(HTTPStatus.BAD_REQUEST, "Content-Length is not a number")
        length = int(environ.get("CONTENT_LENGTH", "0"))
        if coding is None and length == 0:
            return io.BytesIO()
        self.check_size(length)
        if not is_old and environ.get("HTTP_EXPECT", "").lower() == "100-continue":
            self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = tempfile.SpooledTemporaryFile(LARGEST_BODY_IN_MEMORY)
        try:
            if coding is None:
                self.copy(length, body)
            else:
                self.copy_chunks(body)
        except BaseException:
            body.close()
            raise
        environ["CONTENT_LENGTH"] = str(body.tell())
        body.seek(0)
        return body

    def check_size(self, size: int) -> None:
        if size > self.settings.max_body:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the body is over {self.settings.max_body} bytes")

    def copy(self, size: int, body: IO[bytes]) -> None:
        while size > 0:
            block = self.stream.read(min(size, BLOCK_SIZE))
            if not block:
                raise Disconnected
            body.write(block)
            size -= len(block)

    def copy_chunks(self, body: IO[bytes]) -> None:
        while True:
            parts = CHUNK_LINE.fullmatch(self.line(HTTPStatus.BAD_REQUEST))
            if parts is None:
                raise Refusal(HTTPStatus.BAD_REQUEST, "the size of a chunk is malformed")
            size = int(parts[1], 16)
            if size == 0:
                self.headers()  # the trailers, for which WSGI has no place
                return
            self.check_size(body.tell() + size)
            self.copy(size, body)
            if self.line(HTTPStatus.BAD_REQUEST):
                raise Refusal(HTTPStatus.BAD_REQUEST, "a chunk is longer than its size")


def head_of(status: str, headers: list[tuple[str, str]]) -> bytes:
    lines = [f"HTTP/1.1 {status}", *(f"{name}: {value}" for name, value in headers)]
    if not any(name.lower() == "date" for name, _ in headers):
        lines.append("Date: " + email.utils.formatdate(usegmt=True))
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


class Response:
    """Runs the application for one request, and sends what it gives."""

    def __init__(self, connection: socket.socket, environ: WSGIEnvironment, stop: csp.Channel[None]) -> None:
        self.connection = connection
        self.stop = stop
        self.is_head = environ["REQUEST_METHOD"] == "HEAD"
        self.may_chunk = environ["SERVER_PROTOCOL"] == "HTTP/1.1"
        self.keeps_alive = self.may_chunk and "close" not in environ.get("HTTP_CONNECTION", "").lower()
        self.status = ""
        self.headers: list[tuple[str, str]] = []
        self.bytes_owed: int | None = None  # by its Content-Length
        self.has_body = True
        self.is_chunked = False
        self.has_begun = False

    def run(self, application: WSGIApplication, environ: WSGIEnvironment) -> None:
        blocks = application(environ, self.start)
        try:
            for block in blocks:
                self.write(block)
            self.finish()
        finally:
            if hasattr(blocks, "close"):
                blocks.close()

    def start(self, status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Callable[[bytes], None]:
        if exc_info is not None and self.has_begun:
            raise exc_info[1].with_traceback(exc_info[2])
        if exc_info is None and self.status:
            raise RuntimeError("start_response was called twice")
        if not STATUS.fullmatch(status):
            raise ValueError(f"the status is malformed: {status!r}")
        for name, value in headers:
            if not HEADER_NAME.fullmatch(name) or not HEADER_VALUE.fullmatch(value):
                raise ValueError(f"a header is malformed: {name!r}: {value!r}")
        lengths = [value for name, value in headers if name.lower() == "content-length"]
        if len(lengths) > 1 or lengths and not LENGTH.fullmatch(lengths[0]):
            raise ValueError(f"Content-Length must be one number, not {lengths}")
        self.status = status
        self.headers = [(name, value) for name, value in headers if not is_hop_by_hop(name)]
        self.bytes_owed = int(lengths[0]) if lengths else None
        self.has_body = not self.is_head and not status.startswith(("204", "304"))
        self.is_chunked = self.has_body and self.may_chunk and not lengths
        return self.write

    def write(self, block: bytes) -> None:
        if not isinstance(block, bytes):
            raise TypeError(f"the body must be bytes, not {type(block).__name__}")
        if not block or not self.has_body:
            return
        if self.bytes_owed is not None:
            self.bytes_owed -= len(block)
            if self.bytes_owed < 0:
                raise ValueError("the body is longer than its Content-Length")
        self.send(b"%x\r\n%b\r\n" % (len(block), block) if self.is_chunked else block)

    def finish(self) -> None:
        if self.has_body and self.bytes_owed:
            raise ValueError("the body is shorter than its Content-Length")
        self.send(b"0\r\n\r\n" if self.is_chunked else b"")

    def send(self, data: bytes) -> None:
        """The head waits for the first of the body, so that until then an error can still be answered properly."""
        if not self.has_begun:
            data = self.head() + data
            self.has_begun = True
        try:
            if data:
                self.connection.sendall(data)
        except OSError:
            raise Disconnected from None

    def head(self) -> bytes:
        if not self.status:
            raise RuntimeError("start_response was not called")
        self.keeps_alive = self.keeps_alive and not self.stop.closed
        if self.is_chunked:
            self.headers.append(("Transfer-Encoding", "chunked"))
        if not self.keeps_alive:
            self.headers.append(("Connection", "close"))
        return head_of(self.status, self.headers)


class Conversation:
    """The requests of one connection."""

    def __init__(self, connection: socket.socket, stream: io.BufferedReader, application: WSGIApplication,
                 settings: Settings, stop: csp.Channel[None]) -> None:
        self.connection = connection
        self.stream = stream
        self.application = application
        self.settings = settings
        self.stop = stop
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        own, peer = connection.getsockname(), connection.getpeername()
        self.environ: WSGIEnvironment = {
            "SCRIPT_NAME": "", "SERVER_NAME": own[0], "SERVER_PORT": str(own[1]),
            "REMOTE_ADDR": peer[0], "REMOTE_PORT": str(peer[1]),
            "wsgi.version": (1, 0), "wsgi.url_scheme": "http", "wsgi.errors": sys.stderr,
            "wsgi.multithread": True, "wsgi.multiprocess": settings.workers > 1, "wsgi.run_once": False,
        }

    def run(self) -> None:
        try:
            while self.request_is_coming():
                if not self.answer(self.read_request()):
                    self.hang_up()
                    return
        except Refusal as refusal:
            log.info("%s was answered %d: %s", self.environ["REMOTE_ADDR"], refusal.status, refusal)
            self.refuse(refusal)
            self.hang_up()

    def request_is_coming(self) -> bool:
        first_byte = csp.go(self.stream.peek, 1)
        try:
            csp.select(first_byte, self.stop, timeout=self.settings.keep_alive)
            csp.select(first_byte, timeout=LAST_CALL_SECONDS)
        except TimeoutError:
            first_byte.cancel()
        try:
            return bool(first_byte.join())
        except csp.Stopped:
            return False

    def read_request(self) -> WSGIEnvironment:
        try:
            return self.environ | within(self.settings.timeout,
                                         RequestReader(self.connection, self.stream, self.settings).read)
        except Overdue:
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, "the request took too long to arrive") from None

    def answer(self, environ: WSGIEnvironment) -> bool:
        """True if another request may follow."""
        request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']!r}"
        response = Response(self.connection, environ, self.stop)
        try:
            with environ["wsgi.input"]:
                within(self.settings.timeout, lambda: response.run(self.application, environ))
        except Disconnected:
            raise
        except Overdue as where:
            log.error("%s was cancelled after %g s, at\n%s", request, self.settings.timeout, where)
            failure = Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the application took too long")
        except (Exception, SystemExit):
            log.exception("%s failed", request)
            failure = Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "the application failed")
        else:
            if self.settings.access_log:
                log.info("%s %s %s", self.environ["REMOTE_ADDR"], request, response.status)
            return response.keeps_alive
        if response.has_begun:
            return False  # The body stops short, which is all that the client can still be told.
        raise failure

    def refuse(self, refusal: Refusal) -> None:
        body = f"{refusal.status.phrase}: {refusal}\n".encode()
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
        data = head_of(f"{refusal.status.value} {refusal.status.phrase}", headers) + body
        within(LINGER_SECONDS, lambda: self.connection.sendall(data))

    def hang_up(self) -> None:
        """Closing with input unread would reset the connection, and the client might lose the answer."""
        def drain() -> None:
            while self.connection.recv(BLOCK_SIZE):
                pass

        self.connection.shutdown(socket.SHUT_WR)
        within(LINGER_SECONDS, drain)


def load_application(name: str) -> WSGIApplication:
    module, _, attribute = name.partition(":")
    application: WSGIApplication = getattr(importlib.import_module(module), attribute or "application")
    if not callable(application):
        raise TypeError(f"{name} is not callable")
    return application


def is_clients_doing(error: Exception) -> bool:
    if isinstance(error, (Disconnected, Overdue, ConnectionError, TimeoutError)):
        return True
    return isinstance(error, OSError) and error.errno == errno.ENOTCONN


def work(settings: Settings, inbox: csp.Channel[socket.socket], load: csp.Channel[None], ready: csp.Channel[None],
         stop: csp.Channel[None]) -> None:
    """The whole life of a worker. It ends once its inbox is closed and its connections are."""
    def converse(connection: socket.socket) -> None:
        try:
            with connection, connection.makefile("rb") as stream:
                Conversation(connection, stream, application, settings, stop).run()
        except Exception as error:
            if not is_clients_doing(error):
                log.exception("a connection failed")
        finally:
            load.recv()

    application = load_application(settings.application)
    ready.send(None)
    with csp.Group() as connections:
        while True:
            try:
                connections.go(converse, inbox.recv())
            except csp.ReceiveError as error:
                log.error("cannot take a connection: %s", error.__cause__)
                load.recv()
            except csp.ChannelClosed:
                return


class Worker:
    """The main interpreter's side of one."""

    def __init__(self, settings: Settings, ready: csp.Channel[None], stop: csp.Channel[None]) -> None:
        self.inbox: csp.Channel[socket.socket] = csp.Channel(None)
        # It holds a message for each open connection, so it is both a count and a limit.
        self.load: csp.Channel[None] = csp.Channel(settings.max_connections)
        self.handle = csp.spawn(work, settings, self.inbox, self.load, ready, stop, name="http worker")


def deal_connections(listener: socket.socket, workers: list[Worker]) -> None:
    """If each worker accepted for itself, whichever woke first could take a whole burst of lasting connections."""
    while True:
        try:
            with listener.accept()[0] as connection:
                workers.sort(key=lambda worker: len(worker.load))
                index, _ = csp.select(*((worker.load, None) for worker in workers), priority=True)
                chosen = workers.pop(index)
                workers.append(chosen)  # so that equals take turns
                try:
                    chosen.inbox.send(connection)
                except Exception:
                    chosen.load.recv()
                    raise
        except OSError as error:
            log.error("cannot take a connection: %s", error)
            time.sleep(0.1)  # Descriptors have probably run out, and trying again at once would only spin.


def finish(workers: list[Worker], grace: float) -> bool:
    """Waits for the workers to end, and kills those that do not. True if all ended well."""
    deadline = time.monotonic() + grace
    for worker in workers:
        worker.inbox.close()
    is_clean = True
    for worker in workers:
        try:
            csp.select(worker.handle, timeout=max(deadline - time.monotonic(), 0))
        except TimeoutError:
            log.error("a worker still had %d connections after %g s", len(worker.load), grace)
            worker.handle.kill()
            is_clean = False
            continue
        try:
            worker.handle.join()
        except (Exception, SystemExit):
            log.exception("a worker failed")
            is_clean = False
    return is_clean


def serve(listener: socket.socket, settings: Settings) -> bool:
    """Until a signal comes, or a worker ends. True if the shutdown was clean."""
    stop: csp.Channel[None] = csp.Channel()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.close())
    ready: csp.Channel[None] = csp.Channel(None)
    workers = [Worker(settings, ready, stop) for _ in range(settings.workers)]
    handles = [worker.handle for worker in workers]
    with listener, stop, csp.Group() as group:
        if all(csp.select(ready, stop, *handles)[0] == 0 for _ in workers):
            print("listening on port", listener.getsockname()[1], flush=True)
            dealer = group.go(deal_connections, listener, workers.copy())
            csp.select(stop, *handles)
            dealer.cancel()
    return finish(workers, settings.grace)


def parse_settings() -> Settings:
    parser = argparse.ArgumentParser(description="Runs a WSGI application on all cores.",
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("application", help="MODULE:NAME, found from the working directory")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any that is free")
    parser.add_argument("--access-log", action="store_true", help="log every request")
    limits = [
        ("--workers", int, len(os.sched_getaffinity(0)), "interpreters"),
        ("--timeout", float, 30, "seconds for a request to arrive, and again for its answer"),
        ("--keep-alive", float, 5, "seconds for which a connection may be idle"),
        ("--grace", float, 30, "seconds for requests to finish in a shutdown"),
        ("--max-body", int, 16 << 20, "bytes in a request's body"),
        ("--max-head", int, 32 << 10, "bytes in a request's line and headers"),
        ("--max-connections", int, 400, "for each worker; more wait to be accepted"),
    ]
    actions = [parser.add_argument(flag, type=kind, default=default, help=text) for flag, kind, default, text in limits]
    options = vars(parser.parse_args())
    for action in actions:
        if not options[action.dest] > 0:
            parser.error(f"{action.option_strings[0]} must be positive")
    return Settings(**options)


def main() -> None:
    settings = parse_settings()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    sys.path.insert(0, os.getcwd())
    # The usual soft limit of 1,024 is for the whole process, and so for all the workers together.
    most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=socket.SOMAXCONN)
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot listen on {settings.host}, port {settings.port}: {error}")
    sys.exit(0 if serve(listener, settings) else 1)


if __name__ == "__main__":
    main()
