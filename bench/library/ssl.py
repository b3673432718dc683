"""TLS in memory: handshakes, short messages and bulk data. The cipher is anonymous, so that no key need be stored."""
import ssl


def make_context(protocol: ssl._SSLMethod) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("AECDH-AES128-SHA:@SECLEVEL=0")
    return context


def converse(client_context: ssl.SSLContext, server_context: ssl.SSLContext) -> int:
    upward, downward = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context.wrap_bio(downward, upward)
    server = server_context.wrap_bio(upward, downward, server_side=True)
    for end in [client, server] * 3:
        try:
            end.do_handshake()
        except ssl.SSLWantReadError:
            pass
    total = 0
    for message in [b"x" * 100] * 300 + [b"y" * 16000] * 20:
        client.write(message)
        total += len(server.read(len(message)))
    return total


def main() -> object:
    client_context, server_context = make_context(ssl.PROTOCOL_TLS_CLIENT), make_context(ssl.PROTOCOL_TLS_SERVER)
    return sum(converse(client_context, server_context) for _ in range(20))
