"""One call that would keep GMP, OpenSSL or zlib busy for long answers to the limits on time and memory."""
import csp
from checks import raises, run_tests

PREAMBLE = """
import hashlib, math, random, sys, zlib
sys.set_int_max_str_digits(0)
def huge(megabytes):
    number = int.from_bytes(random.randbytes(1_000_003))
    while megabytes > 1:
        number += number << number.bit_length()
        megabytes //= 2
    return number
"""
# Each would take many seconds, and most far longer.
LONG_CALLS = [
    "n = huge(64); n * (n + 1)",
    "n = huge(32); (n << n.bit_length()) // (n + 1)",
    "3 ** 10 ** 9",
    "n = huge(1); pow(3, n, n + 2)",
    "n = huge(8); math.gcd(n, n // 3 + huge(8))",
    "math.isqrt(huge(64))",
    "math.factorial(10 ** 9)",
    "math.comb(10 ** 9, 10 ** 8)",
    "math.perm(10 ** 9, 10 ** 8)",
    "str(huge(16))",
    "hashlib.pbkdf2_hmac('sha256', b'', b'', 2 ** 31 - 1)",
    "hashlib.pbkdf2_hmac('sha256', b'', bytes(1 << 24), 1, 1 << 24)",
    "hashlib.scrypt(b'', salt=b'', n=1 << 14, r=8, p=10000)",
    "zlib.compress(random.randbytes(1 << 16).translate(b'ab' * 128) * 2000, 9)",
]


def run(source, started=None):
    namespace = {}
    exec(PREAMBLE, namespace)
    *preparation, call = source.split("; ")
    exec("\n".join(preparation), namespace)
    if started is not None:
        started.send(None)
    exec(call, namespace)


def test_a_kill_stops_them():
    for source in LONG_CALLS:
        started = csp.Channel()
        worker = csp.spawn(run, source, started)
        started.recv()
        with raises(TimeoutError):
            worker.join(timeout=0.1)
        worker.kill()
        with raises(csp.Stopped):
            worker.join(timeout=60)


def square(bits):
    number = (1 << bits) - 1
    return (number * number).bit_length()


def test_scratch_space_is_counted():
    bits = 8 << 20  # a factor of 1 MiB and a product of 2 MiB fit, but not with what GMP needs
    with raises(MemoryError):
        csp.spawn(square, bits, memory_limit=6 << 20).join()
    assert csp.spawn(square, bits, memory_limit=32 << 20).join() == 2 * bits
    large_table = "hashlib.scrypt(b'', salt=b'', n=1 << 18, r=8, p=1, maxmem=1 << 30)"
    with raises(MemoryError):
        csp.spawn(run, large_table, memory_limit=64 << 20).join()


def square_at_each_depth():
    """Goes down through native frames until the task's stack is used up."""
    assert square(200000) == 400000
    return sum(map(lambda _: square_at_each_depth(), [0]))


def test_a_low_stack_is_an_error():
    with raises(RecursionError):
        csp.go(square_at_each_depth).join()


run_tests(globals())
