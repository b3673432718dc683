"""Iterating over streams and writing to them, where the built-in ones skip the calls that a subclass would see."""
import io
import itertools
import os
import re
import tempfile

from checks import equal, raises, run_tests


def test_endings_wherever_the_pieces_are_cut():
    for parts, size in itertools.product(itertools.product(["\r", "\n", "a", "€"], repeat=4), (1, 2, 100)):
        text = "".join(parts)
        lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)
        translated = [re.sub(r"\r\n?", "\n", line) for line in lines]
        for newline, expected in ("", lines), (None, translated), ("\r\n", re.findall(r"(?s).*?\r\n|.+", text)):
            file = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=newline)
            file._CHUNK_SIZE = size
            equal((text, newline, list(file)), (text, newline, expected))


def test_a_subclass_reads_its_own_lines():
    for kind in io.StringIO, io.BufferedReader, io.TextIOWrapper:
        argument = "a\nb" if kind is io.StringIO else io.BytesIO(b"a\nb")

        class Doubling(kind):
            def readline(self):
                return super().readline() * 2
        equal([len(line) for line in Doubling(argument)], [4, 2])


def test_a_file_that_is_closed_from_beneath():
    with tempfile.NamedTemporaryFile() as stored:
        writer = open(stored.name, "w", encoding="utf-8")
        print("one\ntwo", file=writer, flush=True)
        writer.buffer.raw.close()
        with raises(ValueError, "closed file"):
            writer.write("three")
        reader = open(stored.name, encoding="utf-8")
        equal(next(reader), "one\n")
        reader.buffer.raw.close()
        with raises(ValueError, "closed file"):
            next(reader)


def test_a_buffer_may_be_given_its_own_write():
    with open(os.devnull, "w", encoding="utf-8") as file:
        written = []
        file.buffer.write = written.append
        file.write("text")
        file.flush()
        equal(written, [b"text"])


run_tests(globals())
