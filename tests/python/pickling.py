"""The pickler's memos, frames and loops over containers, and how the unpickler fills instances."""
import io
import pickle

from checks import equal, raises, run_tests


class Plain:
    pass


class Guarded:
    def __setattr__(self, name, value):
        raise AssertionError("state goes straight into the dict")


class Redirected:
    store = {}
    __dict__ = property(lambda self: self.store)

    def __getstate__(self):
        return {"a": 1}


class Meddler:
    def __init__(self, action):
        self.action = action

    def __reduce__(self):
        self.action()
        return int, ()


def test_sharing_survives_a_memo_that_grows():
    parts = [[number] for number in range(3000)]
    for protocol in 0, 2, 5:
        first, second = pickle.loads(pickle.dumps((parts, parts[::-1]), protocol))
        assert first == parts and all(one is other for one, other in zip(first, reversed(second)))


def test_a_memo_can_be_handed_on():
    shared, file = ["shared"], io.BytesIO()
    pickler, heir = pickle.Pickler(file), pickle.Pickler(file)
    pickler.dump(shared)
    equal(pickler.memo.copy()[id(shared)], (0, shared))
    heir.memo = pickler.memo
    pickler.memo.clear()
    equal(pickler.memo.copy(), {})
    heir.dump(shared)
    file.seek(0)
    unpickler = pickle.Unpickler(file)
    loaded = unpickler.load()
    equal(unpickler.memo.copy(), {0: shared, 1: "shared"})
    successor = pickle.Unpickler(file)
    successor.memo = unpickler.memo
    assert successor.load() is loaded
    with raises(TypeError, "2-item tuples"):
        pickler.memo = {1: 2}
    with raises(ValueError, "positive"):
        unpickler.memo = {-1: 2}


def test_memo_numbers_in_any_order():
    equal(pickle.loads(b"(K\x01p5\nK\x02p0\nK\x03p1\nK\x04p0\ng5\ng0\ng1\nt."), (1, 2, 3, 4, 1, 4, 3))
    for missing in b"g0\n.", b"Np3\ng1\n.", b"Np0\ng-1\n.":
        with raises(pickle.UnpicklingError, "Memo value not found"):
            pickle.loads(missing)


def test_nothing_is_taken_from_below_a_mark():
    for data in b"](K\x01a.", b"(K\x01e.", b"}(K\x01K\x02s.", b"K\x01(\x85.", b"c__builtin__\nint\n()R.":
        with raises(pickle.UnpicklingError):
            pickle.loads(data)


def test_containers_that_change_while_they_are_written():
    items = [1, 2, 3]
    items[1] = Meddler(items.clear)
    equal(pickle.loads(pickle.dumps(items)), [1, 0])
    table = {1: None, 2: [2]}
    table[1] = Meddler(table.clear)
    with raises(RuntimeError, "changed size"):
        pickle.dumps(table)
    pickler = pickle.Pickler(io.BytesIO())
    pickler.dump([[1], Meddler(pickler.clear_memo), [2]])


def test_instances_get_their_state():
    plain, guarded = Plain(), Guarded()
    state = {f"name{number}": number for number in range(200)} | {1: "not a name"}
    vars(plain).update(state)
    vars(guarded).update(a=1)
    plain, guarded, _ = pickle.loads(pickle.dumps((plain, guarded, Redirected())))
    equal((list(vars(plain).items()), guarded.a, Redirected.store), (list(state.items()), 1, {"a": 1}))


def test_a_buffer_out_of_band_is_not_copied():
    data, buffers = bytearray(b"abc"), []
    written = pickle.dumps(pickle.PickleBuffer(data), 5, buffer_callback=buffers.append)
    assert memoryview(pickle.loads(written, buffers=buffers)).obj is data


run_tests(globals())
