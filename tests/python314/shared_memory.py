"""A memoryview shares its memory with other interpreters."""
import array
from concurrent import interpreters

from checks import equal, raises, run_tests


def test_both_sides_see_writes():
    data, other = bytearray(b"abc"), interpreters.create()
    assert interpreters.is_shareable(memoryview(data))
    other.prepare_main(view=memoryview(data))
    other.exec("view[0] = 120")
    equal(data, bytearray(b"xbc"))
    data[1] = 121
    other.exec("assert view == b'xyc'")
    other.close()


def test_the_exporter_cannot_resize_meanwhile():
    for data in bytearray(b"abc"), array.array("i", [1, 2]):
        other = interpreters.create()
        other.prepare_main(view=memoryview(data))
        with raises(BufferError):
            data.append(1)
        other.exec("del view")
        data.append(1)
        other.close()


def test_the_layout_is_kept():
    other = interpreters.create()
    numbers = array.array("i", range(6))
    other.prepare_main(backwards=memoryview(numbers)[4::-2], grid=memoryview(bytearray(6)).cast("B", (2, 3)),
                       fixed=memoryview(b"abc" * 10000)[1:3])
    other.exec("assert (backwards.format, backwards.tolist(), grid.shape) == ('i', [4, 2, 0], (2, 3))")
    other.exec("assert fixed.readonly and fixed == b'bc'; backwards[0] = -1; del backwards, grid, fixed")
    equal(numbers[4], -1)
    other.close()


def test_through_a_queue():
    data, other, queue = bytearray(2), interpreters.create(), interpreters.create_queue()
    other.prepare_main(queue=queue)
    queue.put(memoryview(data))
    other.exec("view = queue.get(); view[0] = 1")
    equal(data[0], 1)
    other.exec("del view")
    other.close()


run_tests(globals())
