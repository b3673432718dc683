"""`mmap`, and the modes of `stat`."""
import mmap
import re
import stat
import tempfile

from checks import equal, raises, run_tests


def test_a_file_is_read_written_and_resized():
    with tempfile.TemporaryFile() as file:
        file.write(b"one\ntwo\n")
        file.flush()
        with mmap.mmap(file.fileno(), 0) as mapping:
            equal((mapping.readline(), mapping[4], mapping[::-4]), (b"one\n", ord("t"), b"\n\n"))
            equal(re.findall(rb"\w+", mapping), [b"one", b"two"])
            equal(list(mapping)[:2], [b"o", b"n"])
            mapping.resize(10)
            mapping[8:] = b"!!"
            mapping.flush()
        file.seek(0)
        equal(file.read(), b"one\ntwo\n!!")


def test_a_view_pins_it():
    mapping = mmap.mmap(-1, 16)
    with memoryview(mapping):
        with raises(BufferError):
            mapping.close()
        with raises(BufferError):
            mapping.resize(8)
    mapping.close()
    with raises(ValueError, "closed"):
        mapping.read()


def test_a_search_finds_what_lies_across_its_steps():
    step = 1 << 24
    with mmap.mmap(-1, 2 * step, mmap.MAP_PRIVATE) as mapping:
        mapping[step - 2:step + 2] = b"mark"
        equal((mapping.find(b"mark"), mapping.rfind(b"mark")), (step - 2, step - 2))
        equal(mapping.find(b"mark", step - 1), -1)


def test_modes():
    equal(stat.filemode(stat.S_IFDIR | 0o1754), "drwxr-xr-T")
    equal((stat.S_ISREG(0o100644), stat.S_ISDIR(0o100644), stat.S_IMODE(0o104644)), (True, False, 0o4644))
    with raises(OverflowError):
        stat.S_IFMT(-1)


run_tests(globals())
