"""csp.connect, and the Cluster that it gives."""
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from time import monotonic
from typing import Any, TypeVar

import _cluster
import csp
from _skerry.cluster import addresses
from _skerry.cluster.channel import RemoteChannel, open_channel
from _skerry.cluster.queues import Queue
from _skerry.cluster.session import Session
from _skerry.cluster.steps import choose, run
from _skerry.cluster.values import Reader

Class = TypeVar("Class", bound=type)

LONGEST_TIMEOUT = 24 * 3600
CLOSING_SECONDS = 1.0
SOURCE_LINE = re.compile(r"\(\w+\.c:\d+\): ")  # libnats begins its errors with this


def connect(urls: Sequence[object], credentials: object, tls: object, timeout: float | None) -> "Cluster":
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
    seconds = LONGEST_TIMEOUT if timeout is None else min(float(timeout), LONGEST_TIMEOUT)
    servers = addresses.read_urls(urls)
    login, jwt, seed = addresses.read_credentials(credentials)
    for server in servers:
        server.login = server.login or login
    uses_tls = tls not in (None, False) or any(server.scheme == "tls" for server in servers)
    milliseconds = max(int(1000 * seconds / len(servers)), 1)
    link = _cluster.open_link(tuple(server.with_secrets() for server in servers), milliseconds, jwt, seed,
                              uses_tls, *addresses.read_tls(tls))
    names = ", ".join(map(str, servers))
    try:
        choose((link.bell,), seconds)
        if link.largest_payload == 0 or link.is_closed:
            reason = SOURCE_LINE.sub("", link.complaint) or f"no answer in {seconds:g} seconds"
            raise ConnectionError(f"cannot connect to {names}: {reason}")
    except BaseException:
        link.close()
        raise
    return Cluster(Session(link.bell, names, seconds, Reader()))


class Cluster:
    """A connection to NATS servers, through which channels and services reach other machines."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._servers: list[csp.Handle[None]] = []

    def __reduce__(self) -> tuple[object, ...]:
        return Cluster, (self._session,)

    def channel(self, name: str, capacity: int | None = 1024, *, replicas: int = 1) -> RemoteChannel:
        """Opens the channel of that name, or creates it."""
        return run(open_channel(self._session, name, capacity, replicas))

    def delete(self, name: str) -> None:
        """Removes the channel with its messages, if there is one."""
        run(Queue(self._session, "channel", name).delete())

    def register(self, cls: Class) -> Class:
        """Lets messages hold this dataclass or enum. It also serves as a decorator."""
        self._session.reader.register(cls)
        return cls

    def serve(self, name: str, fn: Callable[[Any], object], *, workers: int | None = None) -> "csp.Handle[None]":
        """Answers calls to that name on a pool, until the handle is cancelled or the cluster is closed."""
        from _skerry.cluster import serving
        handle = serving.serve(self._session, name, fn, workers)
        self._servers = [*(server for server in self._servers if not server.done()), handle]
        return handle

    def map(self, name: str, iterable: Iterable[object]) -> Iterator[Any]:
        """A lazy, ordered map over whoever serves that name."""
        from _skerry.cluster import mapping
        return mapping.Map(self._session, name, iterable).run()

    def close(self) -> None:
        """Stops serving, and ends the connection. The channels stay on the server."""
        link = self._session.link
        servers, self._servers = self._servers, []
        try:
            for server in servers:
                server.cancel()
            deadline = monotonic() + CLOSING_SECONDS
            for server in servers:
                choose((server,), max(deadline - monotonic(), 0))
        finally:
            link.close()
        choose((link.bell,), CLOSING_SECONDS)

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<csp cluster at {self._session.servers}{', closed' if self._session.link.is_closed else ''}>"
