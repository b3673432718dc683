"""Writing and reading lines through bzip2 and xz."""
import bz2
import io
import lzma


def main() -> object:
    text = b"".join(b"%d,item %d\n" % (number, number * number % 977) for number in range(40_000))
    with bz2.open(io.BytesIO(bz2.compress(text))) as bzip, lzma.open(io.BytesIO(lzma.compress(text, preset=1))) as xz:
        return sum(len(line) for line in bzip) + sum(len(line) for line in xz)
