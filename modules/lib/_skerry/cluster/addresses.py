"""The arguments of csp.connect, checked and put as libnats takes them. No error here quotes what may be a password."""
import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

DEFAULT_URL = "nats://127.0.0.1:4222"
DEFAULT_PORT = 4222
HIGHEST_PORT = 65535
URL = re.compile(r"(?:(?P<scheme>[a-z]+)://)?(?:(?P<login>.*)@)?"
                 r"(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?/?", re.ASCII | re.IGNORECASE)
TLS_KEYS = "ca", "cert", "key", "hostname"


@dataclasses.dataclass(repr=False)
class Address:
    scheme: str
    place: str  # the host and the port
    login: tuple[str, ...]  # nothing, a token, or a user and a password

    def __str__(self) -> str:
        return f"{self.scheme}://{self.place}"

    def with_secrets(self) -> str:
        if not self.login:
            return str(self)
        return f"{self.scheme}://{':'.join(map(escape_secret, self.login))}@{self.place}"


def escape_secret(text: str) -> str:
    """libnats cuts a login from the URL and pastes it into JSON, unquoted. JSON's escapes pass through both."""
    return "".join(character if character.isalnum() or not character.isascii() else f"\\u{ord(character):04x}"
                   for character in text)


def read_url(url: str, position: int) -> Address:
    found = URL.fullmatch(url.strip())
    port = int(found["port"] or DEFAULT_PORT) if found else 0
    if found is None or not 0 < port <= HIGHEST_PORT:
        raise ValueError(f"URL {position} is not of the form nats://[user:password@]host[:port]")
    scheme = (found["scheme"] or "nats").lower()
    if scheme not in ("nats", "tls"):
        raise ValueError(f"URL {position} must begin with nats:// or tls://, not {scheme}://")
    login = tuple(map(unquote, found["login"].split(":", 1))) if found["login"] else ()
    return Address(scheme, f"{found['host']}:{port}", login)


def read_urls(urls: Sequence[object]) -> list[Address]:
    """As for NATS's own tools, one string may list several, with commas between."""
    texts: list[str] = []
    for url in urls or [os.environ.get("NATS_URL") or DEFAULT_URL]:
        if not isinstance(url, str):
            raise TypeError(f"a URL must be a str, not {type(url).__name__}")
        # A comma within a password is no separator, or the start of the password would be shown as a host.
        has_login = "@" in url
        texts += re.split(r",(?=\s*(?:nats|tls)://)" if has_login else ",", url)
    return [read_url(text, position) for position, text in enumerate(texts, 1)]


def readable_file(path: Any, role: str) -> bytes:
    """The error leaves out the path, which may be a password or a key that was passed in its place."""
    try:
        with open(os.fspath(path), "rb"):
            return os.fsencode(os.path.abspath(path))
    except OSError as error:
        number, reason = error.errno, error.strerror
    raise OSError(number, f"cannot read the {role} file: {reason}")


def read_credentials_file(path: Any) -> tuple[str, str]:
    with open(readable_file(path, "credentials"), encoding="utf-8", errors="replace") as file:
        text = file.read()
    jwt, seed = (re.search(rf"BEGIN {title}-+\s+(\S+)", text) for title in ("NATS USER JWT", "USER NKEY SEED"))
    if jwt is None or seed is None:
        raise ValueError("the credentials file must hold a NATS USER JWT and a USER NKEY SEED")
    return jwt[1], seed[1]


def read_credentials(credentials: object) -> tuple[tuple[str, ...], str, str]:
    """A login, or a user's JWT and seed."""
    match credentials:
        case None:
            return (), "", ""
        case str() | os.PathLike():
            return (), *read_credentials_file(credentials)
        case [str(user), str(password)] | {"user": str(user), "password": str(password)}:
            return (user, password), "", ""
        case {"token": str(token)}:
            return (token,), "", ""
    raise TypeError('credentials must be (user, password), {"token": token} or the path of a .creds file')


def read_tls(tls: object) -> tuple[bytes, bytes, bytes, str]:
    """The files of the authorities, the certificate and its key, and the name that the server must prove."""
    if tls is None or isinstance(tls, bool):
        tls = {}
    if isinstance(tls, (str, os.PathLike)):
        tls = {"ca": tls}
    if not isinstance(tls, Mapping) or not all(key in TLS_KEYS for key in tls):
        raise TypeError(f"tls must be True, the path of a CA file, or a dict with some of {', '.join(TLS_KEYS)}")
    if "key" in tls and "cert" not in tls:
        raise ValueError("tls has a key but no cert")
    files = {key: readable_file(path, f"TLS {key}") for key, path in tls.items() if key != "hostname"}
    certificate = files.get("cert", b"")
    return files.get("ca", b""), certificate, files.get("key", certificate), tls.get("hostname", "")
