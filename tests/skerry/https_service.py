"""A whole service: HTTPS on loopback, with a task for each connection, that keeps notes in SQLite for `requests`."""
import contextlib
import http.server
import json
import os
import socket
import sqlite3
import sys
import tempfile

import csp
from certificates import make_certificate, server_context
from checks import equal, raises, run_tests

sys.path.append("/usr/lib/python3/dist-packages")
import requests  # noqa: E402

CLIENTS = 6
NOTES_EACH = 4


class Notes(http.server.BaseHTTPRequestHandler):
    """Its `server` is the connection's own handle on the database."""
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        note = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            with self.server as database:
                database.execute("insert into notes values (:title, :text)", note)
                # Other tasks run while this one holds the database's lock, and must wait for it without blocking.
                csp.go(int).join()
        except sqlite3.IntegrityError as error:
            self.answer(http.HTTPStatus.CONFLICT, str(error))
        else:
            self.answer(http.HTTPStatus.CREATED, note["title"])

    def do_GET(self):
        self.answer(http.HTTPStatus.OK, dict(self.server.execute("select title, text from notes")))

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def open_database(path):
    database = sqlite3.connect(path, timeout=600)
    database.execute("pragma synchronous = off")
    return contextlib.closing(database)


@contextlib.contextmanager
def service(certificate, path):
    """Gives its URL, and the list of the tasks that serve connections."""
    def serve(plain, address):
        with context.wrap_socket(plain, server_side=True) as connection, open_database(path) as database:
            Notes(connection, address, database)

    def accept():
        while True:
            tasks.append(csp.go(serve, *listener.accept()))

    context, tasks = server_context(certificate), []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        acceptor = csp.go(accept)
        yield f"https://localhost:{listener.getsockname()[1]}/notes", tasks
        acceptor.cancel()
        with raises(csp.Stopped):
            acceptor.join()
    for task in tasks:
        task.join()


def session_trusting(certificate):
    session = requests.Session()
    session.trust_env = False  # so that no proxy is used
    session.verify = certificate
    return session


def notes_of(client):
    return {f"{client}.{number}": f"é'); drop table notes; -- {number}" for number in range(NOTES_EACH)}


def post_notes(url, certificate, client):
    """Gives the status with which its claim on a shared title is met."""
    with session_trusting(certificate) as session:
        for title, text in notes_of(client).items():
            response = session.post(url, json={"title": title, "text": text})
            equal((response.status_code, response.json()), (201, title))
        return session.post(url, json={"title": "shared", "text": "taken"}).status_code


def test_notes_from_many_clients():
    expected = {"shared": "taken"}
    for client in range(CLIENTS):
        expected |= notes_of(client)
    with tempfile.TemporaryDirectory() as folder:
        certificate, path = make_certificate(folder, "server"), os.path.join(folder, "notes.db")
        with open_database(path) as database:
            database.execute("create table notes (title text primary key, text text)")
        with service(certificate, path) as (url, tasks):
            clients = [csp.go(post_notes, url, certificate, client) for client in range(CLIENTS)]
            equal(sorted(client.join() for client in clients), [201] + [409] * (CLIENTS - 1))
            equal(len(tasks), CLIENTS)
            with session_trusting(certificate) as session:
                equal(session.get(url).json(), expected)
        with open_database(path) as database:
            equal(dict(database.execute("select * from notes")), expected)


run_tests(globals())
