"""What is freed goes back to the system, and a program with no memory left says so."""
import textwrap

from checks import run_tests
from launch import program

PREAMBLE = """
import csp, gc, time

def resident_mib():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) / 256

def has_fallen():
    return resident_mib() < at_start + 25

def until_fallen():
    give_up = time.monotonic() + 60
    while not has_fallen():
        assert time.monotonic() < give_up, f"{resident_mib():.0f} MiB, from {at_start:.0f}"
        time.sleep(0.05)

def build(size):
    return [b"x" * size for _ in range((100 << 20) // size)]

at_start = resident_mib()
"""
SIZES = 600, 5000, 100_000, 20 << 20


def check(source):
    for size in SIZES:
        program(f"{PREAMBLE}size = {size}\n{textwrap.dedent(source)}")


def test_after_a_kill():
    check("""
        def hog(ready):
            kept = build(size)
            ready.send(len(kept))
            time.sleep(600)
        ready = csp.Channel()
        handle = csp.spawn(hog, ready)
        ready.recv()
        assert not has_fallen()
        handle.kill()
        until_fallen()
    """)


def test_after_a_structure_is_dropped():
    check("""
        kept = build(size)
        assert not has_fallen()
        del kept
        until_fallen()
    """)


def test_at_once_after_a_collection():
    check("""
        kept = build(size)
        kept.append(kept)
        del kept
        gc.collect()
        assert has_fallen(), resident_mib()
    """)


def test_after_a_result_is_dropped():
    check("""
        kept = csp.spawn(build, size).join()
        assert not has_fallen()
        del kept
        until_fallen()
    """)


def test_after_a_channel_is_drained():
    check("""
        channel = csp.Channel(None)
        for _ in range((100 << 20) // size):
            channel.send(b"x" * size)
        assert not has_fallen()
        while len(channel):
            channel.recv()
        until_fallen()
    """)


def test_channels_in_garbage_do_not_pile_up():
    program(PREAMBLE + textwrap.dedent("""
        for _ in range(1000):
            channel = csp.Channel(2)
            channel.send(channel)
            channel.send(b"x" * (1 << 20))
            assert resident_mib() < at_start + 300
    """))


def test_a_main_program_with_no_memory_left():
    fill = """
        kept = None
        while True:
            kept = [kept]
    """
    restrict = """
        import resource
        with open("/proc/self/statm") as statm:
            size = int(statm.read().split()[0]) * 4096 + (20 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (size, size))
    """
    assert "MemoryError" in program(fill, "--memory-limit", "2M", status=1).stderr
    assert "MemoryError" in program(restrict + fill, status=1).stderr


run_tests(globals())
