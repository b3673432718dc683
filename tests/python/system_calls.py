"""The calls of `os` and `socket` that move bytes, wait for children, and describe files and the system."""
import array
import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading

from checks import equal, raises, run_tests

LONG = bytes(range(256)) * 4099  # more than a socket or a pipe holds


def read_all_during(action, reader):
    parts = []
    thread = threading.Thread(target=lambda: parts.extend(iter(lambda: reader.recv(1 << 16), b"")))
    thread.start()
    result = action()
    thread.join()
    return result, b"".join(parts)


def test_vectors():
    with tempfile.TemporaryFile() as file:
        first, second = bytearray(2), bytearray(9)
        equal(os.writev(file.fileno(), [b"ab", bytearray(), memoryview(b"cde")]), 5)
        equal(os.pwritev(file.fileno(), [b"X", b"Y"], 4), 2)
        equal(os.preadv(file.fileno(), [first, second], 1), 5)
        equal(bytes(first + second[:3]), b"bcdXY")
        file.seek(0)
        equal(os.readv(file.fileno(), [first, second]), 6)
        equal(bytes(first + second[:4]), b"abcdXY")
        for call, buffers in (os.readv, [b"fixed"]), (os.writev, ["text"]), (os.writev, 1):
            with raises((TypeError, BufferError)):
                call(file.fileno(), buffers)
    read, write = os.pipe2(os.O_NONBLOCK)
    with raises(BlockingIOError):
        os.readv(read, [first])
    os.close(read), os.close(write)


def test_sendfile_and_copy_file_range():
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as target:
        source.write(LONG), source.flush()
        equal(os.sendfile(target.fileno(), source.fileno(), 3, 4), 4)
        equal(os.copy_file_range(source.fileno(), target.fileno(), 2, 100), 2)
        equal(os.pread(target.fileno(), 10, 0), LONG[3:7] + LONG[100:102])
        equal(os.sendfile(target.fileno(), source.fileno(), None, 4), 0)
        for timeout in None, 60:
            near, far = socket.socketpair()
            near.settimeout(timeout)
            with near, far:
                sent = read_all_during(lambda: (near.sendfile(source, 5), near.shutdown(socket.SHUT_WR))[0], far)
            equal(sent, (len(LONG) - 5, LONG[5:]))


def test_messages():
    near, far = socket.socketpair()
    with near, far, tempfile.TemporaryFile() as file:
        file.write(b"carried"), file.flush()
        equal(socket.send_fds(near, [b"a", b"", b"bc"], [file.fileno()]), 3)
        data, (descriptor,), flags, address = socket.recv_fds(far, 10, 4)
        equal((data, flags, address, os.pread(descriptor, 10, 0)), (b"abc", 0, None, b"carried"))
        os.close(descriptor)

        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [file.fileno()]))]
        near.sendmsg([b"xyz"], rights)
        first, second = bytearray(1), bytearray(5)
        equal(far.recvmsg_into([first, second]), (3, [], int(socket.MSG_CTRUNC), None))
        equal(bytes(first + second), b"xyz\0\0\0")
        with raises(TypeError):
            near.sendmsg([b"x"], [(1, 2)])
        with raises(TypeError):
            far.recvmsg_into([b"fixed"])
        with raises(ValueError):
            far.recvmsg(1, -1)
        for size in -1, 2**31 - socket.CMSG_SPACE(1):
            with raises(OverflowError):
                socket.CMSG_SPACE(size)

        sent = read_all_during(lambda: (near.sendmsg([LONG, b"", LONG]), near.shutdown(socket.SHUT_WR))[0], far)
        equal(sent, (2 * len(LONG), LONG * 2))


def test_a_long_datagram_is_cut():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver, socket.socket(type=socket.SOCK_DGRAM) as sender:
        receiver.bind(("127.0.0.1", 0)), sender.bind(("127.0.0.1", 0))
        sender.sendmsg([b"abc", b"def"], [], 0, receiver.getsockname())
        equal(receiver.recvmsg(4), (b"abcd", [], int(socket.MSG_TRUNC), sender.getsockname()))


def test_waiting_for_children():
    child = subprocess.Popen(["sh", "-c", "read line; exit 7"], stdin=subprocess.PIPE)
    equal(os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG), None)
    equal(os.wait4(child.pid, os.WNOHANG)[:2], (0, 0))
    os.kill(child.pid, signal.SIGSTOP)
    equal(os.waitid(os.P_PID, child.pid, os.WSTOPPED).si_code, os.CLD_STOPPED)
    os.kill(child.pid, signal.SIGCONT)
    assert os.WIFCONTINUED(os.waitpid(child.pid, os.WCONTINUED)[1])
    child.stdin.close()
    change = os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    equal((change.si_pid, change.si_status, change.si_code), (child.pid, 7, os.CLD_EXITED))
    process, status, usage = os.wait3(0)
    child.returncode = os.waitstatus_to_exitcode(status)
    equal((process, child.returncode, type(usage).__name__), (child.pid, 7, "struct_rusage"))
    with raises(ChildProcessError):
        os.wait4(child.pid, 0)


def test_a_copy_keeps_extended_attributes():
    with tempfile.TemporaryDirectory() as folder:
        original, copy = f"{folder}/original", f"{folder}/copy"
        os.mknod(original)
        with raises(FileNotFoundError, "copy"):
            os.listxattr(copy)
        try:
            os.setxattr(original, "user.é", b"\0value")
        except OSError as error:  # the file system has none
            return equal(error.errno, errno.ENOTSUP)
        with raises(FileExistsError):
            os.setxattr(original, "user.é", b"", os.XATTR_CREATE)
        shutil.copy2(original, copy)
        equal(os.getxattr(copy, "user.é"), b"\0value")
        os.removexattr(copy, "user.é", follow_symlinks=False)
        equal(["user.é" in os.listxattr(path) for path in (original, copy)], [True, False])


def test_events_space_and_locks():
    event = os.eventfd(2, os.EFD_NONBLOCK)
    os.eventfd_write(event, 2**63)
    equal(os.eventfd_read(event), 2**63 + 2)
    with raises(BlockingIOError):
        os.eventfd_read(event)
    os.close(event)
    with tempfile.TemporaryFile() as file:
        os.posix_fallocate(file.fileno(), 10, 90)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_SEQUENTIAL)
        equal(os.fstat(file.fileno()).st_size, 100)
        for command in os.F_LOCK, os.F_TEST, os.F_ULOCK:
            equal(os.lockf(file.fileno(), command, 0), None)
    with raises(OSError, "Bad file"):
        os.posix_fallocate(-1, 0, 1)


def test_facts():
    equal(os.sysconf(os.sysconf_names["SC_PAGESIZE"]), os.sysconf("SC_PAGE_SIZE"))
    equal(os.pathconf("/", "PC_NAME_MAX"), os.statvfs("/").f_namemax)
    assert os.confstr("CS_GNU_LIBC_VERSION").startswith("glibc ")
    for call in os.sysconf, os.confstr, lambda name: os.pathconf("/", name):
        for name, error in ("no such name", ValueError), (1.5, TypeError), (10**6, OSError):
            with raises(error):
                call(name)
    assert {os.chdir, os.chown, os.pathconf, os.statvfs, os.truncate} <= os.supports_fd
    equal(os.getresuid()[:2] + os.getresgid()[:2], (os.getuid(), os.geteuid(), os.getgid(), os.getegid()))
    equal(os.setresuid(-1, -1, -1), None)
    with raises(OverflowError):
        os.setresgid(2**32, -1, -1)
    equal(os.getgrouplist("no such user", 12345), [12345])
    assert (socket.if_nametoindex("lo"), "lo") in socket.if_nameindex()


def test_a_number_is_no_path():
    calls = [(os.system, 0), (os.putenv, "NAME", 0), (os.unsetenv, 0), (os.lstat, 0), (os.access, 0, os.R_OK),
             (os.rmdir, 0), (os.unlink, 0), (os.rename, 0, "name"), (os.link, "name", 0), (os.symlink, 0, "name"),
             (os.readlink, 0), (os.open, 0, os.O_RDONLY), (os.mkfifo, 0), (os.lchown, 0, -1, -1), (os.getxattr, ".", 0),
             (os.memfd_create, 0), (os.execv, 0, ["name"]), (os.mkdir, 0), (socket.if_nametoindex, 0)]
    for function, *arguments in calls:
        with raises(TypeError, "not int"):
            function(*arguments)


def test_a_program_can_be_named_by_a_descriptor():
    source = "import os; os.execve(os.open('/bin/echo', os.O_RDONLY), ['echo', 'replaced'], {})"
    equal(subprocess.check_output([sys.executable, "-c", source]), b"replaced\n")
    assert os.execve in os.supports_fd


run_tests(globals())
