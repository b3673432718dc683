"""Keeps a cancel out of the comparisons of a PriorityQueue, where it would lose the item that is being taken."""
import _thread
from functools import partial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_native: "Any" = _thread


def adapt(queue: "Any") -> None:
    queue.heappush = partial(_native._call_uncancelled, queue.heappush)
    queue.heappop = partial(_native._call_uncancelled, queue.heappop)
