"""Dumps tracebacks on request, after a time, or on a signal.

The process's signals are the host's, so `enable` installs no handler for fatal signals: it only remembers the request.
"""
import os
import signal
import sys
import threading
from types import FrameType
from typing import Any

_enabled = False
_timer: threading.Event | None = None
_replaced: dict[int, Any] = {}


def _descriptor(file: Any) -> int:
    file = sys.stderr if file is None else file
    if file is None:
        raise RuntimeError("sys.stderr is None")
    if isinstance(file, int):
        return file
    file.flush()
    return int(file.fileno())


def _format_stack(frame: FrameType | None) -> str:
    lines = []
    while frame is not None:
        lines.append(f'  File "{frame.f_code.co_filename}", line {frame.f_lineno} in {frame.f_code.co_name}\n')
        frame = frame.f_back
    return "".join(lines)


def _dump(descriptor: int, own_frame: FrameType | None, all_threads: bool) -> None:
    if all_threads:
        own = threading.get_ident()
        text = "\n".join(f"{'Current thread' if ident == own else 'Thread'} 0x{ident:016x} (most recent call first):\n"
                         + _format_stack(own_frame if ident == own else frame)
                         for ident, frame in sys._current_frames().items() if ident != own or own_frame is not None)
    else:
        text = "Stack (most recent call first):\n" + _format_stack(own_frame)
    os.write(descriptor, text.encode(errors="backslashreplace"))


def dump_traceback(file: Any = None, all_threads: bool = True) -> None:
    _dump(_descriptor(file), sys._getframe(1), all_threads)


def enable(file: Any = None, all_threads: bool = True) -> None:
    global _enabled
    _descriptor(file)
    _enabled = True


def disable() -> bool:
    global _enabled
    was_enabled, _enabled = _enabled, False
    return was_enabled


def is_enabled() -> bool:
    return _enabled


def dump_traceback_later(timeout: float, repeat: bool = False, file: Any = None, exit: bool = False) -> None:
    global _timer
    if timeout <= 0:
        raise ValueError("timeout must be greater than 0")
    descriptor = _descriptor(file)
    cancel_dump_traceback_later()
    _timer = cancelled = threading.Event()

    def watch() -> None:
        from datetime import timedelta
        while not cancelled.wait(timeout):
            os.write(descriptor, f"Timeout ({timedelta(seconds=timeout)})!\n".encode())
            _dump(descriptor, None, True)
            if exit:
                os._exit(1)
            if not repeat:
                return

    # The thread inherits this mask, and so takes no signal that the program has blocked in its own.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        threading.Thread(target=watch, daemon=True).start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def cancel_dump_traceback_later() -> None:
    if _timer is not None:
        _timer.set()


def register(signum: int, file: Any = None, all_threads: bool = True, chain: bool = False) -> None:
    descriptor = _descriptor(file)

    def handle(number: int, frame: FrameType | None) -> None:
        _dump(descriptor, frame, all_threads)
        if chain and callable(_replaced[number]):
            _replaced[number](number, frame)

    _replaced.setdefault(signum, signal.signal(signum, handle))


def unregister(signum: int) -> bool:
    if signum not in _replaced:
        return False
    signal.signal(signum, _replaced.pop(signum))
    return True
