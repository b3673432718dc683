"""Builds a small C library for a test of ctypes."""
import ctypes
import os
import subprocess
import tempfile


def build(source):
    """Gives the library, loaded. The C compiler is g++'s, which the build needs anyway."""
    # A sanitizer's settings and libraries are for Skerry alone.
    environment = {"PATH": os.environ["PATH"]}
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "library.so")
        subprocess.run(["g++", "-x", "c", "-shared", "-fPIC", "-pthread", "-Wno-psabi", "-o", path, "-"],
                       input=source.encode(), env=environment, check=True)
        return ctypes.CDLL(path)
