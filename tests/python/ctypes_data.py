"""C values in ctypes: their layout, their buffers, and what they keep alive."""
import copy
import ctypes
import gc
import io
import pickle
import struct
import weakref
from ctypes import (POINTER, BigEndianStructure, Structure, Union, addressof, alignment, byref, c_bool, c_byte, c_char,
                    c_char_p, c_double, c_float, c_int, c_int16, c_int64, c_longdouble, c_ubyte, c_uint16, c_uint32,
                    c_uint64, c_void_p, c_wchar, c_wchar_p, cast, create_string_buffer, create_unicode_buffer, pointer,
                    py_object, sizeof)

from checks import equal, raises, run_tests


class Point(Structure):
    _fields_ = [("x", c_int), ("y", c_int)]


def test_integers_are_cut_to_fit():
    equal([c_byte(200).value, c_ubyte(-1).value, c_int16(1 << 15).value], [-56, 255, -32768])
    equal([c_int64(1 << 63).value, c_uint64(-1).value, c_uint64((1 << 200) + 7).value], [-1 << 63, (1 << 64) - 1, 7])
    with raises(TypeError, "'float' object cannot be interpreted as an integer"):
        c_int(1.5)


def test_other_simple_types():
    equal([c_float(0.1).value, c_longdouble(0.1).value], [0.10000000149011612, 0.1])
    equal([c_bool([0]).value, c_char(65).value, c_wchar("😀").value], [True, b"A", "😀"])
    equal([c_char_p(b"a\0b").value, c_wchar_p("é😀").value, c_void_p().value], [b"a", "é😀", None])
    equal([repr(c_double(2)), bool(c_int(0)), bool(c_int(256))], ["c_double(2.0)", False, True])
    with raises(TypeError, "unhashable"):
        hash(c_int())


def test_an_object_is_found_by_its_id():
    for value in [], 0, -7, 1 << 49, 1 << 70, 2.5, None, True, "text":
        equal(cast(id(value), py_object).value, value)
        equal(py_object(value).value, value)
    with raises(ValueError, "NULL"):
        py_object().value


def test_a_subclass_of_a_simple_type_stays_wrapped():
    class Handle(c_int):
        pass

    class Holder(Structure):
        _fields_ = [("plain", c_int), ("handle", Handle)]

    holder = Holder(1, 2)
    holder.handle.value = 3
    equal((holder.plain, type(holder.handle), holder.handle.value), (1, Handle, 3))


def test_arrays():
    numbers = (c_int * 5)(1, 2, 3)
    numbers[::-2] = [7, 8, 9]
    equal((list(numbers), numbers[-1], numbers[3:0:-1]), ([9, 2, 8, 0, 7], 7, [0, 8, 2]))
    assert c_int * 5 is type(numbers) is 5 * c_int
    with raises(IndexError, "invalid index"):
        numbers[5]
    with raises(ValueError, "same size"):
        numbers[:2] = [1]
    with raises(OverflowError, "array too large"):
        c_int * (1 << 62)
    with raises(MemoryError):
        (c_char * ((1 << 63) - 1))()


def test_array_types_do_not_pile_up():
    first = weakref.ref(c_char * 987_654)
    gc.collect()
    assert first() is None
    kept = [c_char * length for length in range(50)]
    assert all(kind is c_char * length for length, kind in enumerate(kept))


def test_text_buffers():
    narrow, wide = create_string_buffer(b"hello", 8), create_unicode_buffer("héllo")
    narrow.value, wide.value = b"hi", "😀"
    equal((narrow.raw, narrow[1:5:2], wide[:]), (b"hi\0lo\0\0\0", b"il", "😀\0llo\0"))
    equal((ctypes.string_at(narrow), ctypes.string_at(narrow, 4), ctypes.wstring_at(wide)), (b"hi", b"hi\0l", "😀"))
    with raises(ValueError, "too long"):
        narrow.value = b"123456789"


def test_layout_is_that_of_c():
    class Mixed(Structure):
        _fields_ = [("a", c_char), ("b", c_double), ("c", c_int16 * 3)]

    class Packed(Structure):
        _pack_ = 2
        _fields_ = Mixed._fields_

    class Either(Union):
        _fields_ = Mixed._fields_

    class Longer(Mixed):
        _fields_ = [("d", c_longdouble)]

    equal([(sizeof(kind), alignment(kind), kind.c.offset) for kind in (Mixed, Packed, Either, Longer)],
          [(24, 8, 16), (16, 2, 10), (8, 8, 0), (48, 16, 16)])
    equal(Longer(b"a", 1, (1, 2), 4).d, 4.0)
    assert all(addressof(value) % 16 == 0 for value in [Longer() for _ in range(10)])
    with raises(AttributeError, "_fields_ is final"):
        Mixed._fields_ = []
    with raises(TypeError, "duplicate values for field 'x'"):
        Point(1, x=2)


def test_bit_fields_and_byte_order():
    fields = [("version", c_ubyte, 4), ("length", c_ubyte, 4), ("flags", c_int16, 3), ("offset", c_int16, 13),
              ("address", c_uint32), ("ports", c_uint16 * 2)]

    class Little(Structure):
        _fields_ = [("tag", c_ubyte)] + fields[2:]

    class Big(BigEndianStructure):
        _fields_ = fields[:2] + [("service", c_ubyte)] + fields[2:]

    big = Big(4, 5, 0, -1, 2, 0x7f000001, (80, 443))
    equal(bytes(big), struct.pack(">BBHIHH", 0x45, 0, 0xe002, 0x7f000001, 80, 443))
    equal((big.version, big.flags, big.offset, big.ports[1]), (4, -1, 2, 443))
    equal(bytes(Little(1, 9, -1, 2)), struct.pack("<BHII", 1, 0xfff9, 2, 0).replace(b"\1", b"\1\0"))
    equal(bytes(c_double.__ctype_be__(1.5)), struct.pack(">d", 1.5))


def test_anonymous_members():
    class Inner(Union):
        _anonymous_ = ["point"]
        _fields_ = [("point", Point), ("whole", c_uint64)]

    class Outer(Structure):
        _anonymous_ = ["inner"]
        _fields_ = [("tag", c_int), ("inner", Inner)]

    outer = Outer(y=1)
    equal((outer.whole, Outer.y.offset), (1 << 32, 12))


def test_pointers_keep_their_targets():
    class Node(Structure):
        pass

    Node._fields_ = [("name", c_char_p), ("next", POINTER(Node))]
    head = None
    for index in range(50):
        head = pointer(Node(b"node %d" % index, head))
    gc.collect()
    names = []
    while head:
        names.append(head.contents.name)
        head = head[0].next
    equal(names, [b"node %d" % index for index in reversed(range(50))])
    with raises(ValueError, "NULL pointer access"):
        head.contents


def test_a_cast_keeps_its_source():
    numbers = (c_int * 4)(1, 2, 3, 4)
    alive = weakref.ref(numbers)
    first = cast(numbers, POINTER(c_int))
    second = cast(byref(numbers, sizeof(c_int)), POINTER(c_int))
    del numbers
    gc.collect()
    equal((first[:4], second[-1], second[2:-2:-1]), ([1, 2, 3, 4], 1, [4, 3, 2, 1]))
    del first, second
    gc.collect()
    assert alive() is None
    with raises(TypeError, "must be a pointer type, not c_int"):
        cast(0, c_int)


def test_from_buffer_shares_and_pins():
    memory = bytearray(12)
    point = Point.from_buffer(memory, 4)
    point.y = 1
    equal(memory[8], 1)
    with raises(BufferError):
        memory.clear()
    del point
    memory.clear()
    equal(Point.from_buffer_copy(b"\1\0\0\0\2\0\0\0").y, 2)
    with raises(TypeError, "not writable"):
        Point.from_buffer(bytes(8))
    with raises(ValueError, "Buffer size too small (8 instead of at least 9 bytes)"):
        Point.from_buffer(bytearray(8), 1)


def test_as_a_buffer():
    grid = memoryview((c_int16 * 3 * 2)((1, 2, 3), (4, 5, 6)))
    equal((grid.format, grid.shape, grid.strides, grid.nbytes), ("<h", (2, 3), (6, 2), 12))
    equal(grid.cast("B").cast("h").tolist(), [1, 2, 3, 4, 5, 6])
    one = memoryview(Point(1, 2))
    equal((one.format, one.ndim, one.shape, one.strides, one.itemsize), ("T{<i:x:<i:y:}", 0, (), (), 8))
    with raises(TypeError, "0-dim"):
        one[:1]
    assert memoryview((c_int * 2)(1, 2)) == b"\1\2"
    point = Point()
    io.BytesIO(struct.pack("ii", 3, 4)).readinto(point)
    equal(struct.unpack_from("ii", point), (3, 4))


def test_resize():
    numbers = (c_int * 2)(1, 2)
    ctypes.resize(numbers, 4000)
    ctypes.memset(byref(numbers, 8), 0, 3992)
    equal((sizeof(numbers), bytes(numbers)), (4000, struct.pack("ii3992x", 1, 2)))
    with raises(ValueError, "minimum size is 8"):
        ctypes.resize(numbers, 4)


def test_pickling():
    point = Point(1, 2)
    point.note = "kept"
    for twin in pickle.loads(pickle.dumps(point)), copy.deepcopy(point):
        equal((twin.x, twin.y, twin.note), (1, 2, "kept"))
    written = b"c_ctypes\n_unpickle\n(cctypes\nc_int\n((dc_codecs\nencode\n(V*\\u0000\\u0000\\u0000\nVlatin1\ntRttR."
    equal(pickle.loads(written).value, 42)
    with raises(ValueError, "cannot be pickled"):
        pickle.dumps(pointer(point))


run_tests(globals())
