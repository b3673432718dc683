"""A BytesIO shares the bytes that it is given and gives out, and never changes them."""
import io
import pickle
import random

from checks import equal, raises, run_tests

LINES = 1000


def original():
    return b"line\n" * LINES


def test_nothing_is_copied_to_read():
    data = original()
    stream = io.BytesIO(data)
    assert stream.getvalue() is data
    assert stream.read() is data
    stream.seek(3)
    equal((stream.readline(), stream.read(2), len(stream.readlines())), (b"e\n", b"li", LINES - 1))


def test_getvalue_is_copied_once():
    stream = io.BytesIO()
    stream.write(original())
    assert stream.getvalue() is stream.getvalue()


def write_through_view(stream):
    with stream.getbuffer() as view:
        view[0] = ord("L")


def test_changes_leave_the_shared_bytes_alone():
    changes = [
        (lambda stream: stream.write(b"LI"), b"LI" + original()[2:]),
        (lambda stream: stream.write(b""), original()),
        (lambda stream: (stream.seek(5 * LINES + 2), stream.write(b"!")), original() + b"\0\0!"),
        (lambda stream: stream.truncate(3), b"lin"),
        (lambda stream: stream.truncate(0), b""),
        (lambda stream: stream.__init__(b"new"), b"new"),
        (write_through_view, b"L" + original()[1:]),
    ]
    for change, expected in changes:
        for initial in original(), bytearray(original()):
            stream = io.BytesIO(initial)
            before = stream.getvalue()
            change(stream)
            equal(stream.getvalue(), expected)
            equal(pickle.loads(pickle.dumps(stream)).getvalue(), expected)
            assert before == initial == original()


def test_a_view_outlasts_getvalue():
    stream = io.BytesIO(original())
    view = stream.getbuffer()
    before = stream.getvalue()
    view[0] = ord("L")
    equal((before[:2], stream.getvalue()[:2]), (b"li", b"Li"))
    with raises(BufferError):
        stream.truncate(1)
    view.release()


def test_long_writes_among_other_operations():
    rng = random.Random(1)
    for _ in range(60):
        stream, model, position = io.BytesIO(), bytearray(), 0
        for _ in range(20):
            piece = rng.randbytes(rng.choice([3, 600, 600, 5000]))
            equal(stream.write(piece), len(piece))
            model[position:position + len(piece)] = piece
            position += len(piece)
            action = rng.randrange(12)
            if action == 0:
                equal(stream.getvalue(), bytes(model))
            elif action == 1:
                position = stream.seek(rng.randrange(len(model)))
            elif action == 2:
                with stream.getbuffer() as view, raises(BufferError):
                    equal(bytes(view), bytes(model))
                    stream.write(original())
            elif action == 3:
                stream = pickle.loads(pickle.dumps(stream))
            elif action == 4:
                del model[stream.truncate():]
            elif action == 5:
                stream.__init__(piece)
                model, position = bytearray(piece), 0
        equal((stream.tell(), stream.getvalue()), (position, bytes(model)))


run_tests(globals())
