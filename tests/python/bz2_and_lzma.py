"""bzip2 and xz streams, whole and in parts, sound and corrupt."""
import bz2
import io
import lzma
import random
import tarfile
import zipfile

from checks import equal, raises, run_tests

DATA = random.Random(1).randbytes(150_000) + b"text " * 10_000
PACKED = {bz2.BZ2Decompressor: bz2.compress(DATA, 1), lzma.LZMADecompressor: lzma.compress(DATA, preset=0)}


def test_output_in_bounded_parts():
    for kind, packed in PACKED.items():
        decompressor = kind()
        source = io.BytesIO(packed + b"tail")
        parts = []
        while not decompressor.eof:
            parts.append(decompressor.decompress(source.read(7000), 3000))
        equal(b"".join(parts), DATA)
        equal(max(map(len, parts)), 3000)
        equal(decompressor.unused_data + source.read(), b"tail")
        with raises(EOFError):
            decompressor.decompress(b"")


def test_corrupt_and_short_input():
    bzip, xz = PACKED.values()
    with raises(OSError, "Invalid data stream"):
        bz2.decompress(bzip[:500] + bytes(9) + bzip[509:])
    with raises(lzma.LZMAError, "Corrupt input data"):
        lzma.decompress(xz[:500] + bytes(9) + xz[509:])
    with raises(lzma.LZMAError, "Input format not supported"):
        lzma.decompress(b"this is not an archive")
    for module, packed in ((bz2, bzip), (lzma, xz)):
        with raises(EOFError), module.open(io.BytesIO(packed[:-20])) as file:
            file.read()


def test_filters():
    filters = [{"id": lzma.FILTER_DELTA, "dist": 2}, {"id": lzma.FILTER_LZMA2, "preset": 0, "lc": 2}]
    packed = lzma.compress(b"ab" * 100, lzma.FORMAT_RAW, filters=filters)
    equal(lzma.decompress(packed, lzma.FORMAT_RAW, filters=filters), b"ab" * 100)
    with raises(ValueError, "Invalid filter specifier for delta filter"):
        lzma.LZMACompressor(filters=[{"id": lzma.FILTER_DELTA, "lc": 2}])


def test_archives():
    for method in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", method) as archive:
            archive.writestr("é", b"contents")
        equal(zipfile.ZipFile(file).read("é"), b"contents")
    for mode in ("w:bz2", "w:xz"):
        file = io.BytesIO()
        with tarfile.open(fileobj=file, mode=mode) as archive:
            archive.addfile(tarfile.TarInfo("é"))
        file.seek(0)
        equal(tarfile.open(fileobj=file).getnames(), ["é"])


run_tests(globals())
