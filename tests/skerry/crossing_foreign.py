"""A script's ctypes libraries, classes and data, in other interpreters."""
import csp
from ctypes import (CDLL, CFUNCTYPE, POINTER, BigEndianStructure, Structure, Union, c_char, c_char_p, c_double, c_int,
                    c_size_t, c_uint16, c_void_p, cast, pointer, sizeof)

from checks import equal, raises, run_tests

Compare = CFUNCTYPE(c_int, POINTER(c_int), POINTER(c_int))
libc, libm = CDLL("libc.so.6"), CDLL("libm.so.6")
libc.qsort.argtypes, libc.qsort.restype = [c_void_p, c_size_t, c_size_t, Compare], None
libm.cbrt.argtypes, libm.cbrt.restype = [c_double], c_double
libm.cbrt.errcheck = lambda result, function, arguments: round(result)
frexp = CFUNCTYPE(c_double, c_double, POINTER(c_int))(("frexp", libm), ((1, "number"), (2, "exponent")))


class Point(Structure):
    _fields_ = [("x", c_int), ("y", c_int, 5), ("name", c_char * 3)]

    def from_origin(self):
        return self.x - ORIGIN.x


ORIGIN = Point(10)


class Node(Structure):
    pass


Node._fields_ = [("points", Point * 2), ("next", POINTER(Node))]


def elsewhere(function, *arguments):
    return csp.spawn(function, *arguments).join()


def test_functions_keep_their_prototypes():
    equal(list(csp.pmap(lambda number: libm.cbrt(number), [8, 27])), [2, 3])
    equal(elsewhere(lambda: (frexp(number=8), libc.abs(-1))), (4, 1))
    equal(elsewhere(libm.cbrt, 64), 4)


def test_types_that_are_made_on_demand_are_the_receivers_own():
    def ordered(given):
        numbers = (c_int * 3)(2, 3, 1)
        made = CFUNCTYPE(c_int, POINTER(c_int), POINTER(c_int))(lambda left, right: left[0] - right[0])
        libc.qsort(numbers, 3, sizeof(c_int), given or made)
        return numbers

    equal(list(elsewhere(ordered, None)), [1, 2, 3])
    descending = elsewhere(ordered, Compare(lambda left, right: right[0] - left[0]))
    equal((type(descending), list(descending)), (c_int * 3, [3, 2, 1]))


def test_a_structure_comes_back_as_its_own_class():
    back = elsewhere(lambda point: Point(point.from_origin(), point.y, point.name.upper()), Point(12, -3, b"ab"))
    equal((type(back), back.x, back.y, back.name), (Point, 2, -3, b"AB"))


def test_a_channel_brings_a_class_more_than_once():
    points = csp.Channel()
    total = csp.spawn(lambda: sum(point.from_origin() for point in points))
    for number in range(3):
        points.send(Point(10 + number))
    points.close()
    equal(total.join(), 3)


def test_a_structure_that_points_to_itself():
    def second(kind):
        return kind(Node(next=pointer(Node(((1,), (2,))))))[0].next[0].points[1].x

    equal(elsewhere(second, POINTER(Node)), 2)
    equal(elsewhere(sizeof, Node), sizeof(Node))


def test_other_layouts():
    class Header(BigEndianStructure):
        _pack_ = 1
        _fields_ = [("tag", c_char), ("ports", c_uint16 * 2)]

    class Either(Union):
        _anonymous_ = ["point"]
        _fields_ = [("point", Point), ("whole", c_int)]

    class Name(c_char_p):
        @classmethod
        def from_param(cls, text):
            return super().from_param(text.encode())

    class Handle(c_int):
        pass

    equal(elsewhere(lambda: bytes(Header(b"a", (1, 2)))), b"a\0\1\0\2")
    equal(elsewhere(lambda: Either(whole=7).x), 7)
    equal(elsewhere(lambda: CFUNCTYPE(Handle, Name)(("strlen", libc))("four")).value, 4)


def test_pointers_stay_behind():
    for value in pointer(c_int()), cast(Compare(print), Compare):
        with raises(ValueError, "cannot"):
            elsewhere(print, value)


run_tests(globals())
