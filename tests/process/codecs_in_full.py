"""The codecs of several bytes agree with the reference: in their tables, in their errors, and in pieces."""
import codecs
import io
import random
from itertools import product

from comparison import compare_with_skerry, outcome

EAST_ASIAN = """shift_jis cp932 euc_jp shift_jis_2004 shift_jisx0213 euc_jis_2004 euc_jisx0213 euc_kr cp949 johab
    gb2312 gbk gb18030 big5 cp950 big5hkscs""".split()
SHIFTING = "hz iso2022_kr iso2022_jp iso2022_jp_1 iso2022_jp_2 iso2022_jp_ext".split()
SHIFTS = [*b"~{ ~} ~ \x0e \x0f \x1b \x1b[1m \x1bN 0! a \xff".split(), b"\n", b"\x1b&@\x1b$B",
          *(b"\x1b" + rest for rest in b"(B (J (I $@ $A $B $(C $)C $(D .A .F".split())]
UNICODE = "utf-7 utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be".split()
HANDLERS = """strict ignore replace backslashreplace xmlcharrefreplace namereplace surrogateescape surrogatepass
    test.wide test.bytes unknown""".split()
# NUL is left out: the reference loses one that follows a character that may start a pair.
FRAGMENTS = [*"a+-\\~\n¥é日本語한똠ㄱか゚æ̀˥˩Ê̄丂€\x80\ufeff\ud800\udc80\U00020089\U000e0041", "か゚", "Ê̄", "˩˥"]
STRAY_BYTES = b"\x00\x30\x41+-\x80\x81\x8e\x8f\xa4\xd4\xd8\xdc\xed\xf0\xfe\xff"

codecs.register_error("test.wide", lambda error: ("日", error.end))
codecs.register_error("test.bytes", lambda error: (b"<>", error.end))
codecs.register_error("test.far", lambda error: ("", 1 << 70))
codecs.register_error("test.count", lambda error: (f"<{error.end - error.start}>", error.end))


def codes(*places):
    """Each combination of bytes, with enough line feeds after it that it cannot disturb the next."""
    return b"".join(map(bytes, product(*places, b"\n", b"\n")))


def decoding_tables():
    high = range(0x80, 0x100)
    digits = b"0123456789"
    for lead in high:
        data = codes([lead], range(0x2f, 0x100))
        for name in EAST_ASIAN:
            yield (name, hex(lead)), data.decode(name, "replace").split("\n\n")
    for name, second in product(EAST_ASIAN, high):
        if name.startswith("euc_j"):
            yield (name, "0x8f", hex(second)), codes(b"\x8f", [second], high).decode(name, "replace").split("\n\n")
    for lead in b"\x80\x81\x82\x83\x84\x85\x90\x95\x96\xe3\xe4":
        yield ("gb18030", hex(lead)), codes([lead], digits, high, digits).decode("gb18030", "replace").split("\n\n")
    letters = range(0xa0, 0xd6)
    for initial in letters:
        data = codes(b"\xa4", b"\xd4", b"\xa4", [initial], b"\xa4", b"\xbe\xbf\xd3\xd4", b"\xa4", letters)
        yield ("euc_kr", hex(initial)), data.decode("euc_kr", "replace").split("\n\n")
    for name in EAST_ASIAN:
        yield name, [outcome(bytes([byte]).decode, name) for byte in range(0x100)]


def encoding_tables():
    for start in [*range(0, 0x10000, 0x1000), 0x1f000, *range(0x20000, 0x2b000, 0x1000), 0x2f000, 0xe0000]:
        text = "\n".join(map(chr, range(start, start + 0x1000)))
        for name in EAST_ASIAN:
            yield (name, hex(start)), text.encode(name, "ignore").split(b"\n")


def pairs_at_buffer_edges():
    for name, power, offset in product(EAST_ASIAN + UNICODE, (4, 6, 8, 10), (-2, -1, 0)):
        data = ("a" * (2 ** power + offset) + "か゚Ê̄똠b").encode(name, "ignore")
        yield (name, power, offset), (data, data.decode(name))


def samples():
    """Texts, and bytes that are mostly right."""
    chance = random.Random(2)
    for name, errors, _ in product(EAST_ASIAN + UNICODE, HANDLERS, range(7)):
        text = "".join(chance.choices(FRAGMENTS, k=chance.randrange(6)))
        data = bytearray(text.encode(name, "ignore"))
        for _ in range(chance.randrange(3)):
            place = chance.randrange(len(data) + 1)
            data[place:place + chance.randrange(3)] = chance.choices(STRAY_BYTES, k=chance.randrange(3))
        yield name, errors, text, bytes(data)


def samples_for_pieces():
    """Without surrogateescape for East Asian codecs: the reference holds back ASCII that ends an incomplete code."""
    return (sample for sample in samples() if sample[0] in UNICODE or sample[1] != "surrogateescape")


def whole():
    for name, errors, text, data in samples():
        yield (name, errors, text), outcome(text.encode, name, errors)
        yield (name, errors, data), outcome(data.decode, name, errors)
    for name, data in product(EAST_ASIAN, [b"\x87\x9f", b"\x98\x73", b"\xef\xf8", b"\xae\xa1", b"\xfe\xfe"]):
        yield (name, data), data.decode(name, "test.count")
    for name in UNICODE + EAST_ASIAN:
        yield name, outcome("\ud800".encode, name, "test.far")


def utf8_among_runs_of_ascii():
    """ASCII goes a word at a time, and the width of the result is chosen before it is decoded."""
    chance = random.Random(3)
    edges = [chr(code).encode("utf-8", "surrogatepass")
             for code in (0x80, 0xff, 0x100, 0x7ff, 0x800, 0xd7ff, 0xd800, 0xffff, 0x10000, 0x10ffff)]
    for _ in range(1500):
        kinds = chance.sample(edges, 2) + [chance.choice([b"", b"", b"\x80", b"\xc1\xbf", b"\xe2\x82", b"\xf5"])]
        uncut = b"".join(b"a" * chance.randrange(18) + chance.choice(kinds) for _ in range(chance.randrange(1, 4)))
        data = uncut[:len(uncut) - chance.randrange(3)]
        for final in False, True:
            yield (data, final), outcome(codecs.utf_8_decode, data, "strict", final)
        text = data.decode(errors="ignore")
        yield data, (text == "".join(list(text)), text.isascii(), text.encode())


def feed(make, method, pieces):
    """Each piece goes to a new coder, which is given the state of the last."""
    steps = []
    state = make().getstate()
    for index, piece in enumerate(pieces):
        coder = make()
        coder.setstate(state)
        steps.append(outcome(getattr(coder, method), piece, index == len(pieces) - 1))
        state = coder.getstate()
        steps.append(state)
    return steps


def cuts(sequence):
    yield [sequence[index:index + 1] for index in range(len(sequence) + 1)]
    for index in range(len(sequence)):
        yield [sequence[:index], sequence[index:]]


def in_pieces():
    for name, errors, text, data in samples_for_pieces():
        codec = codecs.lookup(name)
        for pieces in cuts(text):
            yield (name, errors, pieces), feed(lambda: codec.incrementalencoder(errors), "encode", pieces)
        for pieces in cuts(data):
            yield (name, errors, pieces), feed(lambda: codec.incrementaldecoder(errors), "decode", pieces)


def shifts():
    chance = random.Random(3)
    for name, errors, _ in product(SHIFTING, ["strict", "replace"], range(60)):
        codec = codecs.lookup(name)
        text = "".join(chance.choices(FRAGMENTS, k=chance.randrange(6)))
        data = b"".join(chance.choices(SHIFTS, k=chance.randrange(6)))
        yield (name, errors, text), outcome(text.encode, name, errors)
        yield (name, errors, data), outcome(data.decode, name, errors)
        yield (name, text), feed(lambda: codec.incrementalencoder("replace"), "encode", next(cuts(text)))
        data = text.encode(name, "replace")
        yield (name, data), feed(codec.incrementaldecoder, "decode", next(cuts(data)))
    for name in "iso2022_jp_3", "iso2022_jp_2004":
        data = "a漢é\U00020089˩".encode(name)
        yield name, (data, data.decode(name))


def write_each(codec, errors, text):
    stream = io.BytesIO()
    writer = codec.streamwriter(stream, errors)
    writer.writelines(list(text))
    before_reset = stream.getvalue()
    writer.reset()
    return before_reset, stream.getvalue()


def read_each(codec, errors, data, method, size):
    read = getattr(codec.streamreader(io.BytesIO(data), errors), method)
    return [read(size) for _ in range(len(data) + 1)]


def streams():
    for name, errors, text, data in samples_for_pieces():
        codec = codecs.lookup(name)
        yield (name, errors, text), outcome(write_each, codec, errors, text)
        for method, size in ("read", 1), ("read", 3), ("read", -1), ("readline", None), ("readlines", None):
            yield (name, errors, data, method, size), outcome(read_each, codec, errors, data, method, size)


compare_with_skerry(__file__, [decoding_tables, encoding_tables, pairs_at_buffer_edges, whole,
                               utf8_among_runs_of_ascii, in_pieces, shifts, streams])
