"""NATS servers for tests and benchmarks. Each listens on loopback, keeps its data in a new folder, and ends with us."""
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from checks import run_tests

PROGRAM = shutil.which("nats-server", path=os.environ.get("PATH", "") + ":/usr/sbin")
PATIENCE = 120
JOINING_SECONDS = 10
MOST_STARTS = 4


def until(condition, what):
    """Another process gives us no event to wait on."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def run_tests_beside_slow_ones(namespace):
    """The functions named slow_test_… mostly wait for a lease or a timeout to run out, so they do that together."""
    import csp
    with csp.Group() as group:
        for name, test in list(namespace.items()):
            if name.startswith("slow_test_"):
                group.go(test)
        run_tests(namespace)


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def ending_with_us(*command):
    return ["setpriv", "--pdeathsig", "KILL", *map(str, command)]


class Broker:
    """`settings` is more text for its configuration. It picks its own port, and keeps that when it is restarted."""

    def __init__(self, settings="", jetstream=True, port=-1):
        assert PROGRAM, "these tests need nats-server"
        self.temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        self.settings = settings + (f'\njetstream {{ store_dir: "{self.folder}" }}' if jetstream else "")
        self.port = port
        self.start()

    def start(self):
        file = self.folder / "server.conf"
        file.write_text(f'host: 127.0.0.1\nport: {self.port}\nports_file_dir: "{self.folder}"\n{self.settings}\n')
        self.process = subprocess.Popen(ending_with_us(PROGRAM, "-c", file, "-l", self.folder / "log"))
        self.port = until(self.announced_port, "the server to start")
        self.url = f"nats://127.0.0.1:{self.port}"

    def announced_port(self):
        assert self.process.poll() is None, self.log()
        try:
            ports = json.loads((self.folder / f"nats-server_{self.process.pid}.ports").read_text())
        except (FileNotFoundError, ValueError):
            return None
        return int(ports["nats"][0].rpartition(":")[2])

    def ask_briefly(self, path, question=None):
        """Empty if there is no answer. On a new connection, since a group with no leader may give none, or several."""
        with contextlib.suppress(TimeoutError), PlainClient(self.port) as plain:
            plain.socket.settimeout(1)
            body = json.dumps(question).encode() if question else b""
            return json.loads(plain.request(f"$JS.API.{path}", body)[2] or "{}")
        return {}

    def log(self):
        return (self.folder / "log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.kill()
        self.temporary.cleanup()


def start_servers(stack, size):
    ports = free_ports(2 * size)
    routes = ", ".join(f"nats://127.0.0.1:{port}" for port in ports[size:])
    brokers = []
    for number in range(size):
        settings = (f"server_name: server{number}\n"
                    f"cluster {{ name: tests, listen: 127.0.0.1:{ports[size + number]}, routes: [{routes}] }}")
        brokers.append(stack.enter_context(Broker(settings, port=ports[number])))
    until(lambda: any("Self is new JetStream cluster metadata leader" in each.log() for each in brokers), "a leader")
    return brokers


def have_all_joined(brokers):
    """Whether a stream can be placed on every one of them."""
    deadline = time.monotonic() + JOINING_SECONDS
    while time.monotonic() < deadline:
        answer = brokers[0].ask_briefly("STREAM.CREATE.PROBE", {"name": "PROBE", "num_replicas": len(brokers)})
        if answer and "error" not in answer:
            return True
        time.sleep(0.05)
    return False


def start_cluster(stack, size=3):
    """Gives the servers, which the ExitStack will stop. Now and then 2.10.27 forms a cluster that can place nothing."""
    for _ in range(MOST_STARTS):
        with contextlib.ExitStack() as attempt:
            brokers = start_servers(attempt, size)
            if have_all_joined(brokers):
                stack.push(attempt.pop_all())
                return brokers
    raise AssertionError("the servers do not form a cluster")


class PlainClient:
    """Speaks the NATS protocol itself, to stand for a program in another language."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.input = self.socket.makefile("rb")
        self.input.readline()
        self.inbox = f"_INBOX.{os.urandom(8).hex()}"
        self.socket.sendall(b'CONNECT {"verbose":false,"headers":true,"no_responders":true}\r\n'
                            b"SUB %s 1\r\n" % self.inbox.encode())

    def publish(self, subject, body=b"", headers=None, reply=""):
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        head = f"NATS/1.0\r\n{lines}\r\n".encode() if headers else b""
        sizes = f"{len(head)} {len(head) + len(body)}" if head else len(body)
        command = f"{'HPUB' if head else 'PUB'} {subject} {reply} {sizes}\r\n"
        self.socket.sendall(command.encode() + head + body + b"\r\n")

    def read(self):
        """The next message, as its reply subject, headers and body."""
        while (words := self.input.readline().decode().split())[0] not in ("MSG", "HMSG"):
            assert words[0] != "-ERR", words
            if words[0] == "PING":
                self.socket.sendall(b"PONG\r\n")
        size = int(words.pop())
        head_size = int(words.pop()) if words[0] == "HMSG" else 0
        data = self.input.read(size + 2)[:size]
        headers = dict(line.split(": ", 1) for line in data[:head_size].decode().split("\r\n")[1:] if line)
        return "".join(words[3:]), headers, data[head_size:]

    def request(self, subject, body=b"", headers=None):
        self.publish(subject, body, headers, self.inbox)
        return self.read()

    def ask(self, path, question=None):
        return json.loads(self.request(f"$JS.API.{path}", json.dumps(question).encode() if question else b"")[2])

    def store(self, name, body, headers=None):
        headers = {"Skerry-Version": "1"} if headers is None else headers
        answer = json.loads(self.request(f"skerry.channel.{name}", body, headers)[2])
        assert "error" not in answer, answer

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.input.close()
        self.socket.close()
