"""The libraries beneath Skerry, when they cannot have what they ask for."""
import os
import tempfile

from checks import equal, run_tests
from launch import program


def test_gmp_does_not_abort():
    done = program("""
        import math, resource, sys
        sys.set_int_max_str_digits(0)
        number = 7 ** 300000
        text = str(number)
        calls = [lambda: number * (number + 1), lambda: number // (number >> 400000), lambda: math.isqrt(number),
                 lambda: math.gcd(number >> 700000, number >> 700100), lambda: str(number), lambda: int(text)]
        expected = [call() for call in calls]
        unlimited = resource.getrlimit(resource.RLIMIT_AS)
        with open("/proc/self/statm") as statm:
            used = int(statm.read().split()[0]) * resource.getpagesize()
        for spare in 0, 1 << 18, 1 << 26:
            right = 0
            for call, result in zip(calls, expected):
                resource.setrlimit(resource.RLIMIT_AS, (used + spare, unlimited[1]))
                try:
                    right += call() == result
                except MemoryError:
                    pass
                resource.setrlimit(resource.RLIMIT_AS, unlimited)
        print(right)
    """)
    equal(done.stdout, "6\n")


def test_a_library_that_failed_to_load_is_tried_again():
    done = program("""
        import _line_editor, _md5, resource
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        for use in _md5.md5, _line_editor.Editor:
            try:
                use()
            except OSError as error:
                print(error)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        print(_md5.md5().hexdigest())
    """)
    crypto, edit, digest = done.stdout.splitlines()
    assert "libcrypto.so." in crypto and "package libssl3" in crypto, crypto
    assert "libedit.so." in edit and "package libedit2" in edit, edit
    equal(digest, "d41d8cd98f00b204e9800998ecf8427e")


def test_a_system_that_demands_approved_hashes():
    with tempfile.NamedTemporaryFile("w") as settings:
        settings.write("openssl_conf = start\n[start]\nalg_section = rules\n[rules]\ndefault_properties = fips=yes\n")
        settings.flush()
        done = program("""
            import _hashlib, hashlib
            for make in hashlib.md5, lambda **options: _hashlib.new("md5", **options):
                print(make(usedforsecurity=False).hexdigest()[:8])
                try:
                    make()
                except ValueError:
                    print("refused")
        """, env={**os.environ, "OPENSSL_CONF": settings.name})
    equal(done.stdout.split(), ["d41d8cd9", "refused"] * 2)


run_tests(globals())
