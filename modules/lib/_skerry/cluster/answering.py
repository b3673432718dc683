"""What the workers of a service run. Each of them imports this module, so it imports little.

A call holds a batch of items, each encoded alone, so that one that cannot be read or answered fails at its own place.
"""
from time import perf_counter

import _pools
import csp
from _skerry.cluster.values import Reader, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

BATCH_SECONDS = 0.04  # long enough to hide the trips to the server, and short enough to keep the workers level
ROOM_FOR_ENVELOPE = 512
ROOM_FOR_HEAD = 5  # of each item or result in an envelope
WIDEST_CHARACTER = 4

_served: "list[Callable[[Any], object]]" = []  # in a worker, its one function


def install(function: "Callable[[Any], object]") -> None:
    _served.append(function)


def describe_failure(error: BaseException, limit: int) -> dict[str, str]:
    # The first frame is this module's.
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
    try:
        message = str(error)
    except Exception:
        message = "<its str() failed>"
    longest = limit // (3 * WIDEST_CHARACTER)
    return {"type": type(error).__name__[:longest], "message": message[:longest],
            "traceback": _pools.format_exception(error)[-longest:]}


def reply(call: int, offset: int, results: list[bytes], limit: int, **ending: object) -> bytes:
    return encode({"call": call, "offset": offset, "results": results, **ending}, limit)


def answer(call: int, items: list[bytes], reader: Reader, limit: int) -> list[bytes]:
    """Gives the replies. It stops early if items prove slow or results large, and the caller shares out the rest."""
    function, = _served
    room = limit - ROOM_FOR_ENVELOPE
    results: list[bytes] = []
    failure = None
    size = 0
    began = perf_counter()
    try:
        for item in items:
            result = encode(function(reader.decode(item)), room)
            results.append(result)
            size += len(result) + ROOM_FOR_HEAD
            if size > room or perf_counter() - began > 5 * BATCH_SECONDS:
                break
    except csp.Cancelled:
        raise
    except BaseException as error:
        failure = describe_failure(error, room)
    seconds = perf_counter() - began
    # What does not fit is the last result or the failure, and goes in a reply of its own.
    if failure is None and size <= room:
        return [reply(call, 0, results, limit, seconds=seconds)]
    cut = len(results) if failure is not None else len(results) - 1
    return [reply(call, 0, results[:cut], limit),
            reply(call, cut, results[cut:], limit, seconds=seconds, error=failure)]
