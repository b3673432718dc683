"""Starts the program named by $SKERRY, for the tests in process/."""
import os
import subprocess
import textwrap
from pathlib import Path

SKERRY = os.environ["SKERRY"]
ROOT = Path(__file__).resolve().parents[2]


def skerry(*arguments, status=0, **options):
    """Runs it to its end, and checks the exit status."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([SKERRY, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == status, f"status {done.returncode}, not {status}\n{done.stdout[-2000:]}{done.stderr}"
    return done


def program(source, *flags, **options):
    return skerry(*flags, "-c", textwrap.dedent(source), **options)


def start(source, *flags, **options):
    return subprocess.Popen([SKERRY, *flags, "-c", textwrap.dedent(source)], stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
