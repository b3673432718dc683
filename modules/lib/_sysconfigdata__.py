"""Debian's `sysconfig` leaves the platform out of this module's name."""
from _sysconfigdata__linux_ import build_time_vars

__all__ = ["build_time_vars"]
