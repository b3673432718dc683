"""A mapping whose file is cut short raises OSError, where CPython would die of SIGBUS."""
import hashlib
import mmap
import os
import signal
import subprocess
import sys
import tempfile

from checks import equal, raises, run_tests

PAGE = mmap.PAGESIZE


def cut_mapping(**options):
    """Of four pages, of which the file has only the first."""
    with tempfile.TemporaryFile() as file:
        file.write(b"x" * 4 * PAGE)
        file.flush()
        mapping = mmap.mmap(file.fileno(), 0, **options)
        file.truncate(PAGE)
    mapping.seek(2 * PAGE)
    return mapping


def test_each_access_raises():
    for access in (lambda m: m[-1], lambda m: m[:], lambda m: m[::7], lambda m: m.read(), lambda m: m.readline(),
                   lambda m: m.read_byte(), lambda m: m.find(b"y"), lambda m: m.rfind(b"y"), list,
                   lambda m: m.write(b"y"), lambda m: m.write_byte(1), lambda m: m.move(0, PAGE, 1),
                   lambda m: m.__setitem__(-1, 0), lambda m: m.__setitem__(slice(-1, None), b"y")):
        with cut_mapping() as mapping:
            equal(mapping[:2], b"xx")
            for attempt in access, lambda m: m[0], mmap.mmap.flush, memoryview, lambda m: m.resize(1):
                with raises(OSError, "truncated"):
                    attempt(mapping)


def test_a_buffer_shows_zeros_and_closing_tells():
    for access in mmap.ACCESS_READ, mmap.ACCESS_WRITE, mmap.ACCESS_COPY:
        mapping = cut_mapping(access=access)
        equal(hashlib.sha256(mapping).digest(), hashlib.sha256(b"x" * PAGE + bytes(3 * PAGE)).digest())
        with raises(OSError, "truncated"):
            mapping.close()
        assert mapping.closed


def test_a_mapping_is_watched_after_it_has_grown():
    with tempfile.TemporaryFile() as file:
        file.truncate(PAGE)
        with mmap.mmap(file.fileno(), 0) as mapping:
            mapping.resize(1000 * PAGE)
            file.truncate(0)
            with raises(OSError, "truncated"):
                mapping[-1]


def test_other_causes_keep_their_handler():
    program = """if True:
        import mmap, os, signal, sys
        signal.signal(signal.SIGBUS, signal.SIG_DFL if sys.argv[1] == "default" else lambda *_: os._exit(7))
        with open(sys.executable, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ):
            import resource, time
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.kill(os.getpid(), signal.SIGBUS)
            time.sleep(600)"""
    for handler, status in ("default", -signal.SIGBUS), ("own", 7):
        equal(subprocess.run([sys.executable, "-c", program, handler], cwd=os.sep).returncode, status)


run_tests(globals())
