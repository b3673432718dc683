"""Codecs, changes of case and normalization give the same answers by their quick ways as by their careful ones."""
import codecs
import io
import random
import struct
import sys
import unicodedata

from checks import equal, raises, run_tests

ALPHABETS = ["ab \0\x7f", "ab \x80éÿ", "a Āя\u07ff", "a\u0800中\ud7ff\ue000\uffff", "aé中\U00010000😀\U0010ffff"]


def texts(alphabets):
    rng = random.Random(1)
    for alphabet in alphabets:
        for length in [*range(20), 223, 224, 225, 700]:
            yield "".join(rng.choices(alphabet, k=length))
            yield "x" * length + alphabet[-1]
            yield alphabet[-1] * length


def units_of(text, size):
    for code in map(ord, text):
        if size == 16 and code > 0xffff:
            yield 0xd7c0 + (code >> 10)
            code = 0xdc00 + code % 0x400
        yield code


def test_wide_encodings():
    for text in texts(ALPHABETS):
        for size, letter in (16, "H"), (32, "I"):
            units = list(units_of(text, size))
            for order, sign in ("le", "<"), ("be", ">"):
                marked = struct.pack(f"{sign}{len(units) + 1}{letter}", 0xfeff, *units)
                equal(text.encode(f"utf-{size}-{order}"), marked[size // 8:])
                equal(marked.decode(f"utf-{size}"), text)
                if order[0] == sys.byteorder[0]:
                    equal(text.encode(f"utf-{size}"), marked)


def test_utf8():
    for text in texts(ALPHABETS):
        data = text.encode()
        equal((text + "\ud800").encode("utf-8", "ignore"), data)
        equal(data.decode(), text)
        equal(data.decode().isascii(), text.isascii())


def test_input_cut_anywhere():
    text = "a😀é中😀😀"
    for encoding in "utf-8", "utf-16", "utf-16-be", "utf-32":
        data = text.encode(encoding)
        for cut in range(len(data)):
            decoder = codecs.getincrementaldecoder(encoding)()
            equal(decoder.decode(data[:cut]) + decoder.decode(data[cut:], True), text)


def test_flaws_are_found_anywhere():
    flaws = {"utf-8": [b"\xc1\xbf", b"\xe0\x9f\xbf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\x80", b"\xe4\xb8",
                       b"\xc3"],
             "utf-16-le": [b"\0\xd8", b"\0\xdc", b"\0\xdc\0\xd8"], "utf-32-be": [b"\0\0\xd8\0", b"\0\x11\0\0"]}
    for encoding, samples in flaws.items():
        for good in "", "a" * 40, "é中" * 9, "😀" * 9:
            data = good.encode(encoding)
            with raises(UnicodeEncodeError):
                (good + "\udfff" + good).encode(encoding)
            for flaw in samples:
                with raises(UnicodeDecodeError):
                    (data + flaw + data).decode(encoding)
                equal((data + flaw + data).decode(encoding, "ignore"), good * 2)


def test_tables_of_characters():
    for text in texts(["ab", "aé", "aé€œ™"]):
        data = b"".join(character.encode("cp1252") for character in text)
        equal(text.encode("cp1252"), data)
        equal((data.decode("cp1252"), data.decode("cp1252").isascii()), (text, text.isascii()))
    equal(b"a\x81\x80".decode("cp1252", "replace"), "a\ufffd€")
    equal("aя€".encode("cp1252", "replace"), b"a?\x80")
    table = {code * 64: code for code in range(256)}
    equal(codecs.charmap_encode("".join(map(chr, table)) * 2, None, table)[0], bytes(range(256)) * 2)


def test_case_of_long_text():
    for lead in range(508, 514):
        start = "é" * lead
        equal((start + "ΑΣ ΑΣΑ İ").lower(), start + "ας ασα i\u0307")
        equal((start + "ßΐÿ").upper(), "É" * lead + "SS\u0399\u0308\u0301Ÿ")
        equal((start + "aa ǆa").title(), "É" + start[1:] + "aa ǅa")
    equal(("ΐ" * 600).upper(), "\u0399\u0308\u0301" * 600)
    equal("ıſµςẞꭰ".casefold(), "ısμσssᎠ")


def test_normal_forms():
    equal(unicodedata.normalize("NFC", "xq\u0307\u0323 s\u0307\u0323 \u1100\u1161\u11a8"), "xq\u0323\u0307 \u1e69 각")
    equal(unicodedata.normalize("NFC", "\u0301a\u0305\u0301\u212b\ud800\u0301"), "\u0301a\u0305\u0301Å\ud800\u0301")
    equal(unicodedata.normalize("NFKD", "ﬁ각é."), "fi\u1100\u1161\u11a8e\u0301.")
    for marks in range(1, 15):
        equal(unicodedata.normalize("NFC", "-a" + "\u0301\u0316" * marks),
              "-á" + "\u0316" * marks + "\u0301" * (marks - 1))


def test_a_gap_in_memory_is_zeros():
    for stream, piece, zero in (io.BytesIO(), b"x", b"\0"), (io.StringIO(), "x", "\0"):
        stream.write(piece * 20)
        stream.truncate(2)
        stream.seek(9)
        stream.write(piece)
        equal(stream.getvalue(), piece * 2 + zero * 7 + piece)


run_tests(globals())
