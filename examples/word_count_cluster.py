"""The commonest words in some files, counted by two worker processes. usage: word_count_cluster.py FILE...

It starts a NATS server of its own, on this machine. To use other machines, set NATS_URL to a server that they can
reach, and run `word_count_cluster.py --worker` on each. Only text and counts are sent, so they need not have the files.
"""
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import csp

WORKERS = 2
PIECE = 20_000  # characters: a message may take 1 MiB
WORD = re.compile(r"\w+")


def count_words(text: str) -> Counter[str]:
    return Counter(WORD.findall(text.lower()))


def read_pieces(paths: list[str]) -> Iterator[str]:
    """Cuts no word in two."""
    for path in paths:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            while piece := file.read(PIECE):
                while WORD.match(piece[-1]) and (more := file.read(1)):
                    piece += more
                yield piece


def start(stack: ExitStack, *command: str) -> "subprocess.Popen[bytes]":
    process = stack.enter_context(subprocess.Popen(command, start_new_session=True))
    stack.callback(process.kill)
    return process


def start_server(stack: ExitStack) -> str:
    program = shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")
    if program is None:
        sys.exit("Install nats-server, or set NATS_URL to a server that is running.")
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    log = folder / "log"
    server = start(stack, program, "--jetstream", "--addr=127.0.0.1", "--port=-1", f"--store_dir={folder}",
                   f"--ports_file_dir={folder}", f"--log={log}")
    while server.poll() is None:
        for file in folder.glob("*.ports"):
            if text := file.read_text():
                return str(json.loads(text)["nats"][0])
        time.sleep(0.01)
    sys.exit(f"nats-server has failed:\n{log.read_text()}")


def main(paths: list[str]) -> None:
    total: Counter[str] = Counter()
    with ExitStack() as stack:
        if not os.environ.get("NATS_URL"):
            os.environ["NATS_URL"] = start_server(stack)
        cluster = stack.enter_context(csp.connect())
        for _ in range(WORKERS):
            start(stack, sys.executable, __file__, "--worker")
        for counts in cluster.map("count words", read_pieces(paths)):
            total.update(counts)
    for word, count in total.most_common(10):
        print(f"{count:8} {word}")


if sys.argv[1:] == ["--worker"]:
    with csp.connect() as connection:
        connection.serve("count words", count_words).join()
else:
    main(sys.argv[1:] or [__file__])
