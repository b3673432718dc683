"""The `ssl` module, on connections in memory and under asyncio."""
import asyncio
import os
import pickle
import ssl
import tempfile

from certificates import client_context, make_certificate, server_context
from checks import equal, raises, run_tests


class Link:
    """Both ends of a connection. What one writes is at once there for the other."""

    def __init__(self, client=None, server=None, host="localhost", session=None):
        self.upward, self.downward = ssl.MemoryBIO(), ssl.MemoryBIO()
        client, server = client or client_context(CERTIFICATE), server or server_context(CERTIFICATE)
        self.client = client.wrap_bio(self.downward, self.upward, server_hostname=host, session=session)
        self.server = server.wrap_bio(self.upward, self.downward, server_side=True)

    def shake_hands(self):
        for end in [self.client, self.server] * 3:
            try:
                end.do_handshake()
            except ssl.SSLWantReadError:
                pass
        return self


def test_data_arrives_whole_and_encrypted():
    link = Link().shake_hands()
    equal(link.client.version(), "TLSv1.3")
    data = b"plain text" * 100_000
    equal(link.client.write(data), len(data))
    records = link.upward.read()
    assert b"plain text" not in records
    link.upward.write(records)
    received = bytearray()
    while len(received) < len(data):
        received += link.server.read(1 << 20)
    equal(bytes(received), data)
    with raises(ssl.SSLWantReadError):
        link.server.read()
    with raises(ssl.SSLWantReadError):
        link.client.unwrap()
    equal(link.server.read(), b"")


def test_a_changed_record_is_refused():
    link = Link().shake_hands()
    link.client.write(b"pay 10")
    record = bytearray(link.upward.read())
    record[-1] ^= 1
    link.upward.write(record)
    with raises(ssl.SSLError) as caught:
        link.server.read()
    equal((caught.error.library, caught.error.reason), ("SSL", "DECRYPTION_FAILED_OR_BAD_RECORD_MAC"))


def test_the_peer_is_verified():
    certificate = Link().shake_hands().client.getpeercert()
    equal(certificate["subject"], ((("commonName", "server"),),))
    equal(certificate["subjectAltName"], (("DNS", "localhost"),))
    for link, code, text in [(Link(client_context(STRANGER)), 18, "self-signed certificate"),
                             (Link(host="other.test"), 62, "not valid for 'other.test'"),
                             (Link(host="127.0.0.1"), 64, "IP address mismatch")]:
        with raises(ssl.SSLCertVerificationError, text) as caught:
            link.shake_hands()
        equal((caught.error.reason, caught.error.verify_code), ("CERTIFICATE_VERIFY_FAILED", code))
        equal(pickle.loads(pickle.dumps(caught.error)).verify_code, code)


def test_the_server_chooses_by_name():
    def choose(connection, name, context):
        equal((name, context), ("other.test", server))
        connection.context = chosen

    client, server, chosen = client_context(STRANGER), server_context(CERTIFICATE), server_context(STRANGER)
    server.sni_callback = choose
    client.set_alpn_protocols(["http/1.1", "h2"])
    chosen.set_alpn_protocols(["h3", "h2"])
    equal(Link(client, server, "other.test").shake_hands().client.selected_alpn_protocol(), "h2")
    server.sni_callback = lambda *_: ssl.ALERT_DESCRIPTION_ACCESS_DENIED
    link = Link(client, server)
    with raises(ssl.SSLError):
        link.shake_hands()
    with raises(ssl.SSLError, "TLSV1_ALERT_ACCESS_DENIED"):
        link.client.do_handshake()


def test_a_session_outlives_its_connection():
    client, server = client_context(CERTIFICATE), server_context(CERTIFICATE)
    client.maximum_version = ssl.TLSVersion.TLSv1_2
    session = Link(client, server).shake_hands().client.session
    assert Link(client, server, session=session).shake_hands().client.session_reused


def test_a_key_with_a_password():
    locked = make_certificate(FOLDER, "locked", password="sesame")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with raises(ssl.SSLError):
        context.load_cert_chain(locked, password="barley")
    with raises(ZeroDivisionError):
        context.load_cert_chain(locked, password=lambda: 1 / 0)
    with raises(FileNotFoundError):
        context.load_cert_chain(locked + ".absent")
    context.load_cert_chain(locked, password=lambda: "sesame")
    equal(Link(client_context(locked), context).shake_hands().server.version(), "TLSv1.3")


def test_the_key_log():
    client = client_context(CERTIFICATE)
    client.keylog_filename = os.path.join(FOLDER, "keys")
    Link(client).shake_hands()
    with open(client.keylog_filename) as log:
        assert "\nCLIENT_TRAFFIC_SECRET_0 " in log.read()


def test_asyncio():
    async def shout(reader, writer):
        writer.write((await reader.readline()).upper())
        writer.close()

    async def main():
        async with await asyncio.start_server(shout, "127.0.0.1", 0, ssl=server_context(CERTIFICATE)) as server:
            reader, writer = await asyncio.open_connection(
                *server.sockets[0].getsockname(), ssl=client_context(CERTIFICATE), server_hostname="localhost")
            writer.write(b"hello\n")
            equal(await reader.read(), b"HELLO\n")
            writer.close()
            await writer.wait_closed()

    asyncio.run(main())


with tempfile.TemporaryDirectory() as FOLDER:
    CERTIFICATE = make_certificate(FOLDER, "server")
    STRANGER = make_certificate(FOLDER, "stranger", host="other.test")
    run_tests(globals())
