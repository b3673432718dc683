"""Cuts this process off from every network but loopback, since some of CPython's tests reach for other hosts."""
import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1
INTERFACE_REQUEST = struct.Struct("16sh22x")  # struct ifreq: a name, and the flags at the start of a union.


def unshare(flags):
    return ctypes.CDLL(None).unshare(flags) == 0


def unshare_without_privilege():
    """A user namespace gives the right to make a network. The user keeps their ids, so that tests do not see root."""
    user, group = os.geteuid(), os.getegid()
    if not unshare(CLONE_NEWUSER | CLONE_NEWNET):
        return False
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    return True


def can_make_network():
    """Tries in a child. Some systems grant a namespace and then refuse to set it up, and there is no way back out."""
    child = os.fork()
    if child == 0:
        status = 1
        try:
            make_network()
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def make_network():
    if not unshare(CLONE_NEWNET) and not unshare_without_privilege():
        raise PermissionError("cannot make a network namespace")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, INTERFACE_REQUEST.pack(b"lo", IFF_UP))


def confine():
    """Says whether the system allowed it. Call it before any thread starts."""
    is_allowed = can_make_network()
    if is_allowed:
        make_network()
    return is_allowed
