"""An echo server with a task for each connection: ordinary blocking sockets, and no `async`.

usage: echo_server.py [PORT]. It prints its port, and serves until Ctrl-C.
"""
import socket
import sys

import csp


def echo(connection: socket.socket) -> None:
    with connection:
        while data := connection.recv(4096):  # parks this task only
            connection.sendall(data)


with socket.create_server(("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 0), backlog=4096) as listener:
    print("listening on port", listener.getsockname()[1], flush=True)
    while True:
        csp.go(echo, listener.accept()[0])
