"""pbkdf2_hmac and scrypt, against the vectors of RFC 6070 and RFC 7914 and a definition in Python."""
import hashlib
import hmac

from checks import equal, raises, run_tests


def plain_pbkdf2(name, password, salt, rounds, size):
    key = b""
    for part in range(1, size + 1):
        link = salt + part.to_bytes(4, "big")
        total = 0
        for _ in range(rounds):
            link = hmac.digest(password, link, name)
            total ^= int.from_bytes(link)
        key += total.to_bytes(len(link))
        if len(key) >= size:
            return key[:size]


def test_pbkdf2():
    equal(hashlib.pbkdf2_hmac("sha1", b"password", b"salt", 4096).hex(), "4b007901b765489abead49d926f721d065a429c1")
    equal(hashlib.pbkdf2_hmac("sha256", b"Password", b"NaCl", 80000, 64).hex()[:32], "4ddcd8f60b98be21830cee5ef22701f9")
    for name in "md5", "sha512", "sha3_256":
        for password, salt in (b"", b""), (bytearray(), b"salt"), (b"p" * 200, b"s" * 300):
            for size in 1, 64, 65:
                equal(hashlib.pbkdf2_hmac(name, password, salt, 3, size), plain_pbkdf2(name, password, salt, 3, size))
    with raises(ValueError):
        hashlib.pbkdf2_hmac("shake_128", b"", b"", 1)


def test_scrypt():
    equal(hashlib.scrypt(b"", salt=b"", n=16, r=1, p=1).hex()[:32], "77d6576238657b203b19ca42c18a0497")
    equal(hashlib.scrypt(b"password", salt=b"NaCl", n=1024, r=8, p=16).hex()[:32], "fdbabe1c9d3472007856e7190d01e9fe")
    for costs in dict(n=2, r=0, p=1), dict(n=2, r=1, p=0), dict(n=1 << 20, r=8, p=1), dict(n=1 << 62, r=1 << 62, p=1):
        with raises(ValueError):
            hashlib.scrypt(b"", salt=b"", **costs)


run_tests(globals())
