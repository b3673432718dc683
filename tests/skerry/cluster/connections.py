"""csp.connect: addresses, credentials, TLS, and servers that stop answering."""
import base64
import binascii
import json
import os
import signal
import socket
import subprocess
import tempfile
import traceback
from pathlib import Path

import csp
from brokers import Broker, ending_with_us, free_ports, run_tests_beside_slow_ones, until
from certificates import make_certificate
from checks import equal, raises

SECRET = "hunter2"


def works(*urls, **options):
    with csp.connect(*urls, **options) as cluster:
        channel = cluster.channel("probe")
        channel.send(1)
        equal(channel.recv(), 1)
        assert SECRET not in f"{cluster!r} {channel!r} {csp.dump()}"


def refused(kind, text, *urls, **options):
    with raises(kind, text) as caught:
        works(*urls, **options)
    assert SECRET not in "".join(traceback.format_exception(caught.error))


def test_arguments():
    first, second = (f"127.0.0.1:{port}" for port in free_ports(2))
    refused(ConnectionError, f"nats://{first}, nats://{second}", f"nats://me:{SECRET}@{first}", f"{SECRET}@{second}")
    for url in "", f"nats://me:{SECRET}@", f"nats://me:{SECRET}", f"http://me:{SECRET}@{first}", "127.0.0.1:99999":
        refused(ValueError, "URL 1", url)
    refused(TypeError, "must be a str", [first])
    refused(ValueError, "timeout", first, timeout=0)
    refused(FileNotFoundError, "credentials file", first, credentials=SECRET)
    refused(TypeError, "credentials must be", first, credentials=(SECRET,))
    refused(TypeError, "tls must be", first, tls={"password": SECRET})


def test_a_peer_that_says_nothing():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"127.0.0.1:{silent.getsockname()[1]}"
        refused(ConnectionError, url, url, timeout=0.1)
        connecting = csp.go(lambda: csp.connect(url, timeout=1000))
        for _ in range(2):
            peer, _ = silent.accept()
        connecting.cancel()
        with peer, raises(csp.Stopped):
            connecting.join()


def test_a_server_without_jetstream():
    with Broker(jetstream=False) as broker:
        refused(ConnectionError, "--jetstream", broker.url, timeout=0.2)


def test_logins():
    password = SECRET + ' "\\:@/,é'
    quoted = SECRET + "%20%22%5C%3A%40%2F%2C%C3%A9"
    with Broker(f"authorization {{ user: me, password: '{password}' }}") as broker:
        place = f"127.0.0.1:{broker.port}"
        works(f"nats://me:{quoted}@{place}")
        works(f"nats://me:{password}@{place}")
        works(place, credentials=("me", password))
        refused(ConnectionError, "Authorization", f"nats://me:{SECRET}@{place}")
        refused(ConnectionError, "Authorization", place)
        os.environ["NATS_URL"] = f"nats://127.0.0.1:{free_ports(1)[0]},nats://me:{quoted}@{place}"
        works()
    with Broker(f"authorization {{ token: {SECRET} }}") as broker:
        works(broker.url, credentials={"token": SECRET})
        works(f"nats://{SECRET}@127.0.0.1:{broker.port}")


def test_a_credentials_file():
    """A real server would need an operator's signed accounts, so a mock shows what is sent."""
    raw = bytes([0x95, 0]) + bytes(range(32))  # the marks of a user's seed
    seed = base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")
    lines = ["-----BEGIN NATS USER JWT-----", "a.b.c", "------END NATS USER JWT------", "",
             "-----BEGIN USER NKEY SEED-----", seed, "------END USER NKEY SEED------", ""]
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as mock:
        file, url = Path(folder, "usér.creds"), f"127.0.0.1:{mock.getsockname()[1]}"
        logins = []
        for ending in "\n", "\r\n":
            file.write_bytes(ending.join(lines).encode())
            client = csp.go(lambda: csp.connect(url, credentials=file, timeout=100).close())
            with mock.accept()[0] as peer, peer.makefile("rb") as incoming:
                peer.sendall(b'INFO {"nonce":"abc","max_payload":4096,"headers":true,"proto":1}\r\n')
                logins.append(json.loads(incoming.readline().removeprefix(b"CONNECT")))
                peer.sendall(b"PONG\r\n")
                client.join()
    equal(logins[0], logins[1])
    equal((logins[0]["jwt"], len(base64.urlsafe_b64decode(logins[0]["sig"] + "=="))), ("a.b.c", 64))
    assert seed not in str(logins)


def test_tls():
    with tempfile.TemporaryDirectory() as folder:
        own, client, other = (make_certificate(folder, name) for name in ("server", "client", "other"))
        with Broker(f'tls {{ cert_file: "{own}", key_file: "{own}", timeout: 60 }}') as broker:
            url = f"tls://localhost:{broker.port}"
            works(url, tls=Path(own))
            works(broker.url, tls={"ca": own, "hostname": "localhost"})
            for options in {}, {"tls": True}, {"tls": other}, {"tls": {"ca": own, "hostname": "elsewhere"}}:
                refused(ConnectionError, "SSL", url, **options)
            refused(ConnectionError, "SSL", broker.url, tls=own)
            refused(ConnectionError, "", broker.url)
        settings = f'tls {{ cert_file: "{own}", key_file: "{own}", ca_file: "{client}", verify: true, timeout: 60 }}'
        with Broker(settings) as broker:
            url = f"tls://localhost:{broker.port}"
            works(url, tls={"ca": own, "cert": client, "key": client})
            refused(ConnectionError, url, url, tls=own)
    with Broker() as broker:
        refused(ConnectionError, "Secure", broker.url, tls=True)


def slow_test_it_reconnects():
    with Broker() as broker, csp.connect(broker.url, timeout=1) as cluster:
        jobs, idle = cluster.channel("jobs"), cluster.channel("idle")
        for number in range(3):
            jobs.send(number)
        equal(jobs.recv(), 0)
        waiter = csp.go(idle.recv)
        broker.kill()
        with raises(ConnectionError, broker.url):
            len(jobs)
        with raises(TimeoutError, "is down"):
            jobs.send("never", timeout=0.05)
        sender = csp.go(jobs.send, 3)
        broker.start()
        sender.join()
        idle.send("woken")
        equal(waiter.join(), "woken")
        jobs.close()
        equal(list(jobs), [1, 2, 3])


def slow_test_a_paused_server_holds_up_only_its_callers():
    with Broker() as broker, csp.connect(broker.url) as cluster:
        jobs, large = cluster.channel("jobs"), cluster.channel("large")
        broker.pause()
        patient = csp.go(jobs.send, "once")
        hasty = csp.go(jobs.send, "perhaps", 0.05)
        # More than the sockets hold, so that a write blocks.
        waiters = [csp.go(large.recv), *(csp.go(large.send, bytes(1_000_000)) for _ in range(12))]
        with raises(TimeoutError, "outcome is unknown"):
            hasty.join()
        for waiter in waiters:
            waiter.cancel()
        for waiter in waiters:
            with raises(csp.Stopped):
                waiter.join()
        with raises(TimeoutError):
            patient.join(timeout=1.5)  # by when it has tried again
        broker.resume()
        patient.join()
        jobs.close()
        equal(list(jobs).count("once"), 1)


def test_ctrl_c():
    with Broker() as broker, csp.connect(broker.url) as cluster:
        program = f"""if True:
            import csp
            with csp.connect({broker.url!r}) as cluster:
                cluster.serve("idle", abs, workers=1)
                cluster.channel("ready").send(None)
                cluster.channel("empty").recv()"""
        child = subprocess.Popen(ending_with_us(os.environ["SKERRY"], "-c", program), stderr=subprocess.PIPE, text=True)
        cluster.channel("ready").recv()
        child.send_signal(signal.SIGINT)
        assert child.communicate()[1].rstrip().splitlines().count("KeyboardInterrupt") == 1
        equal(child.returncode, -signal.SIGINT)


def check_that_connections_leave_nothing_behind():
    def count_sockets():
        return sum(Path(entry).resolve().name.startswith("socket:") for entry in Path("/proc/self/fd").iterdir())

    def hold(url, ready):
        channel = csp.connect(url).channel("held")
        ready.send(None)
        channel.recv()

    with Broker() as broker:
        before, ready = count_sockets(), csp.Channel()
        csp.connect(broker.url).channel("dropped")
        holder = csp.spawn(hold, broker.url, ready)
        ready.recv()
        holder.kill()
        csp.select(holder)
        until(lambda: count_sockets() <= before, "the sockets to close")


run_tests_beside_slow_ones(globals())
check_that_connections_leave_nothing_behind()
