"""The classic experiments on a GIL. They use only threads, so they run on any Python."""
import hashlib
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable

CLIENT = """
import socket, sys, time
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    count, end = 0, time.perf_counter() + float(sys.argv[2])
    while time.perf_counter() < end:
        server.sendall(b"x")
        count += len(server.recv(1))
print(count / float(sys.argv[2]))
"""


def on_threads(count: int, work: Callable[[int], object], interval: float = 0.005) -> float:
    """The seconds that it takes until each of `count` threads has run work(its number)."""
    sys.setswitchinterval(interval)
    threads = [threading.Thread(target=work, args=(number,)) for number in range(count)]
    start = time.perf_counter()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    sys.setswitchinterval(0.005)
    return time.perf_counter() - start


def count_down(steps: int) -> None:
    while steps > 0:
        steps -= 1


def countdown(threads: int, steps: int, interval: float = 0.005) -> float:
    return on_threads(threads, lambda _: count_down(steps // threads), interval)


def hashing(threads: int, mebibytes: int = 48) -> float:
    """Eight messages, shared out."""
    message = b"x" * (mebibytes << 20)
    return on_threads(threads, lambda _: [hashlib.sha256(message).digest() for _ in range(8 // threads)])


def turns(threads: int, seconds: float, interval: float = 0.005) -> list[tuple[int, float, float]]:
    """Each turn that a busy thread had: whose it was, its start and its end."""
    starts = [(-1, 0.0)]
    end = time.perf_counter() + seconds

    def watch(me: int) -> None:
        while time.perf_counter() < end:
            if starts[-1][0] != me:
                starts.append((me, time.perf_counter()))

    on_threads(threads, watch, interval)
    return [(who, start, stop) for (who, start), (_, stop) in zip(starts[1:], starts[2:])]


def echo(busy: int, seconds: float, interval: float = 0.005) -> tuple[float, float]:
    """An echo server beside busy threads: the requests that it answers, and their loops, each in a second."""
    loops, serving = [0] * (busy + 1), True

    def work(me: int) -> None:
        nonlocal serving
        while me > 0 and serving:
            loops[me] += 1
        while me == 0 and (data := connection.recv(64)):
            connection.sendall(data)
        serving = False

    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", CLIENT, str(listener.getsockname()[1]), str(seconds)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as client, listener.accept()[0] as connection:
            elapsed = on_threads(busy + 1, work, interval)
            return float(client.communicate()[0]), sum(loops) / elapsed
