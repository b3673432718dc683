"""The implementations that Skerry is measured against. Each lives in a folder of its own."""
import os
import shlex
import subprocess
import sys
from collections.abc import Container
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
FOLDER = Path(os.environ.get("SKERRY_PEERS", BUILD / "peers"))
# The conda-forge package, and the program in it.
PEERS = {
    "cpython3.14": ("python=3.14.*=*_cp314", "python"),
    "cpython3.15": ("python=3.15.*=*_cp315", "python"),
    "free-threaded": ("python-freethreading", "python"),
    "pypy": ("pypy3.9", "pypy3"),
    "go": ("go-nocgo", "go"),
}


def find_peers(wanted: Container[str]) -> dict[str, str]:
    """The program to run for each wanted peer that is there. Says how to get the others."""
    found = {}
    for name, (package, program) in PEERS.items():
        if name not in wanted:
            continue
        if (FOLDER / name / "bin" / program).exists():
            found[name] = str(FOLDER / name / "bin" / program)
        else:
            command = shlex.join(["micromamba", "create", "-y", "-p", str(FOLDER / name), "-c", "conda-forge", package])
            print(f"Skipping {name}. To get it: {command}", file=sys.stderr)
    if "go" in found:
        source = Path(__file__).parent / "channels/on_go.go"
        subprocess.run([found["go"], "build", "-o", BUILD / "on_go", source], check=True)
        found["go"] = str(BUILD / "on_go")
    return found


def find_gunicorn(peers: dict[str, str]) -> str | None:
    """It is installed in CPython 3.14's folder."""
    if "cpython3.14" not in peers:
        return None
    program = Path(peers["cpython3.14"]).with_name("gunicorn")
    if program.exists():
        return str(program)
    command = ["micromamba", "install", "-y", "-p", str(program.parents[1]), "-c", "conda-forge", "gunicorn>=25.1"]
    print(f"Skipping gunicorn. To get it: {shlex.join(command)}", file=sys.stderr)
    return None


def find_packages(names: list[str]) -> Path | None:
    """The folder into which these packages of Debian's have been unpacked, so that every peer can import them."""
    root = FOLDER / "debian"
    folder = root / "usr/lib/python3/dist-packages"
    if folder.exists():
        return folder
    place = shlex.quote(str(root))
    download = shlex.join(["apt-get", "download", *(f"python3-{name}" for name in names)])
    unpack = 'for file in *.deb; do dpkg -x "$file" .; done'
    command = f"mkdir -p {place} && cd {place} && {download} && {unpack}"
    print(f"Skipping the applications. To get them: {command}", file=sys.stderr)
    return None
