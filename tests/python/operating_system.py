"""Starting programs, listing folders, and the rarer calls of the operating system."""
import errno
import grp
import io
import os
import pwd
import resource
import signal
import socket
import subprocess
import tempfile
import termios
import warnings
from pathlib import Path

from checks import equal, raises, run_tests


def output_of(script, **options):
    return subprocess.check_output(["sh", "-c", script], text=True, **options).strip()


def test_what_a_child_can_be_given():
    equal(output_of("umask", umask=0o27), "0027")
    user, group = (4321, 8765) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    equal(output_of("echo $(id -u) $(id -g)", user=user, group=group), f"{user} {group}")
    process, session = output_of("cut -d ' ' -f 1,6 /proc/$$/stat", preexec_fn=os.setsid).split()
    equal(session, process)
    with raises(FileNotFoundError) as caught:
        subprocess.run(["true"], cwd="/no/such/folder")
    equal(caught.error.filename, "/no/such/folder")


def test_posix_spawn():
    reader, writer = os.pipe()
    actions = [(os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_OPEN, 0, "/proc/self/status", os.O_RDONLY, 0)]
    child = os.posix_spawnp("sed", ["sed", "-n", "s/SigBlk:.//p"], {}, file_actions=actions, setsigmask=[signal.SIGHUP])
    os.close(writer)
    with open(reader) as pipe:
        equal(int(pipe.read(), 16), 1)
    equal(os.waitpid(child, 0), (child, 0))
    with raises(TypeError):
        os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_CLOSE,)])


def test_the_spawn_family():
    equal(os.spawnlpe(os.P_WAIT, "sh", "sh", "-c", "exit $CODE", {"CODE": "5"}), 5)
    equal(os.spawnl(os.P_WAIT, "/no/such/program", "program"), 127)
    child = os.spawnv(os.P_NOWAIT, "/bin/sh", ["sh", "-c", "kill -9 $$"])
    equal(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), -9)


def test_scandir():
    with tempfile.TemporaryDirectory() as folder:
        names = {f"{number:0100}" for number in range(200)}  # more than one read gives
        for name in names:
            Path(folder, name).write_text("abc")
        entries = list(os.scandir(folder))
        equal({entry.name for entry in entries}, names)
        entries[0].stat()
        os.remove(entries[0])
        equal(entries[0].stat().st_size, 3)
        with warnings.catch_warnings(record=True, action="always") as given:
            next(os.scandir(folder))
        equal([warning.category for warning in given], [ResourceWarning])


def test_times_keep_their_precision():
    with tempfile.NamedTemporaryFile() as file:
        os.utime(file.name, (1_700_000_001.25, 1_700_000_003))
        status = os.stat(file.name)
        equal((status.st_atime_ns, status.st_mtime_ns), (1_700_000_001_250_000_000, 1_700_000_003_000_000_000))
    equal(os.stat_result(range(10)).st_mtime, 8)


def test_wrong_paths_and_descriptors():
    with raises(TypeError, "stat: path should be string, bytes, os.PathLike or integer, not float"):
        os.stat(1.5)
    with raises(OSError) as caught:
        os.stat(-2)
    equal(caught.error.errno, errno.EBADF)
    with raises(TypeError):
        os.ftruncate("name", 0)


def test_scheduling_limits_and_accounts():
    equal(os.sched_getparam(0), os.sched_param(0))
    assert os.sched_get_priority_min(os.SCHED_FIFO) < os.sched_get_priority_max(os.SCHED_FIFO)
    equal(resource.prlimit(0, resource.RLIMIT_NOFILE), resource.getrlimit(resource.RLIMIT_NOFILE))
    assert pwd.getpwuid(0) in pwd.getpwall() and grp.getgrgid(0) in grp.getgrall()


def test_window_size():
    ends = os.openpty()
    termios.tcsetwinsize(ends[0], (31, 97))
    equal(termios.tcgetwinsize(ends[1]), (31, 97))
    equal(tuple(os.get_terminal_size(ends[1])), (97, 31))
    for end in ends:
        os.close(end)


def test_netlink_addresses():
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as link:
        with raises(TypeError):
            link.bind((0,))
        link.bind((0, 0))
        port, groups = link.getsockname()
        assert port > 0 and groups == 0


def test_readinto_does_not_go_through_read():
    class Memory(io.BytesIO):
        read = None

    class Reader(io.BufferedReader):
        read = read1 = None

    reader, target = Reader(Memory(b"abcdefgh"), 3), bytearray(5)
    equal((reader.readinto(target), bytes(target)), (5, b"abcde"))
    equal((reader.readinto1(target), bytes(target)), (3, b"fghde"))


run_tests(globals())
