"""csp.freeze and csp.thaw."""
import copy
import pickle
import random
import signal
import threading
from collections import abc, defaultdict

import csp
from checks import effort, equal, raises, run_tests

LEAVES = [None, True, False, ..., 0, -1, 2**50, -2**200, 1.5, -0.0, float("inf"), 2 + 3j, "", "a", "é", "naïve", "€uro",
          "𝄞 clef", "\ud800", "long" * 5000, "€" * 9000, b"", b"\0b", b"long" * 5000]


def random_key(rng, depth):
    if depth == 0 or rng.random() < 0.7:
        return rng.choice(LEAVES) if rng.random() < 0.5 else rng.randrange(50) << rng.choice([0, 20])
    return rng.choice([tuple, frozenset])(random_key(rng, depth - 1) for _ in range(rng.randrange(4)))


def random_data(rng, depth):
    if depth == 0:
        return random_key(rng, 2)
    kind = rng.choice([list, tuple, dict, set, frozenset])
    count = range(rng.choice([0, 1, 2, 3, 9]))
    if kind is dict:
        return {random_key(rng, 2): random_data(rng, rng.randrange(depth)) for _ in count}
    if kind in (set, frozenset):
        return kind(random_key(rng, 2) for _ in count)
    return kind(random_data(rng, rng.randrange(depth)) for _ in count)


def check_reads(frozen, thawed, original):
    equal(thawed, original)
    assert frozen == original and original == frozen and not frozen != original
    if isinstance(original, dict):
        equal(list(frozen), list(original))
        equal(list(reversed(frozen)), list(reversed(original)))
        for key in original:
            check_reads(frozen[key], thawed[key], original[key])
    elif isinstance(original, (list, tuple)):
        for index, element in enumerate(original):
            check_reads(frozen[index], thawed[index], element)
    elif isinstance(original, (set, frozenset)):
        assert all(member in frozen for member in original) and "absent" not in frozen
    else:
        equal(frozen, original)


def test_random_data_reads_as_its_original():
    rng = random.Random(1)
    for _ in range(effort(300)):
        original = random_data(rng, 4)
        frozen = csp.freeze(original)
        check_reads(frozen, csp.thaw(frozen), original)
        assert frozen == csp.freeze(original)


def test_mapping():
    table = csp.freeze({"a": [1], 1: "one", (1, "x"): None})
    equal([table[1.0], table[True], table[1.0, "x"], table.get("b"), table.get("b", 2)], ["one", "one", None, None, 2])
    with raises(KeyError, "(2,)"):
        table[2,]
    with raises(TypeError, "unhashable"):
        table[[]]
    equal(table.keys() & {"a", "z"}, {"a"})
    assert ("a", [1]) in table.items() and ("a", [2]) not in table.items() and "one" in table.values()
    assert table.keys() == {"a": 0, 1: 0, (1, "x"): 0}.keys()
    assert dict(table) == table and {**table} == table
    assert table != {"a": [1]} and table != {"a": [2], 1: "one", (1, "x"): None} and table != 5
    equal(repr(table["a"]), "csp.freeze([1])")
    match table:
        case {"a": [only]}:
            equal(only, 1)
        case _:
            raise AssertionError("no match")


def test_lookups_in_a_hot_loop():
    original = {True: "a", 2.0: [1], 3 + 0j: "c", b"k": 4, "k": {"n": 5}, -1: 6}
    table, row = csp.freeze(original), csp.freeze([[0], "one"])
    names, numbers, missing = ["k"] * 99 + ["absent"], [1, 2, 3, -1] * 24 + [-2] * 4, 0
    for turn in range(30_000):
        name, number = names[turn % 100], numbers[turn % 100]
        try:
            assert table[name]["n"] == 5 and table[number] == original[number] and row[turn % 2] in ([0], "one")
        except KeyError as error:
            assert error.args[0] in ("absent", -2)
            missing += 1
    equal(missing, 1200)


def test_sequence():
    row = csp.freeze([3, [4], 3, "x"])
    equal([row[-1], row.index(3, 1), row.count(3), [4] in row, 5 in row], ["x", 2, 2, True, False])
    equal(csp.thaw(row[2::-1]), [3, [4], 3])
    equal(csp.freeze((1, 2, 3))[1:], (2, 3))
    assert csp.freeze([1]) != (1,) and csp.freeze([1]) != csp.freeze((1,)) and csp.freeze([1]) < [2]
    equal({(1, "a"): 5}[csp.freeze((1, "a"))], 5)
    with raises(IndexError):
        row[4]
    with raises(ValueError, "7 is not in"):
        row.index(7)
    with raises(TypeError, "unhashable"):
        hash(row)


def test_set():
    members = csp.freeze({1, 2, frozenset({3})})
    assert {3} in members and members > {1} and members.isdisjoint([5])
    equal([members & {1, 5}, {1, 5} - members], [{1}, {5}])
    equal(hash(csp.freeze(frozenset("ab"))), hash(frozenset("ab")))


def test_abstract_classes():
    table = csp.freeze({"list": [], "tuple": (), "set": set()})
    for value, kind in [(table, abc.Mapping), (table["list"], abc.Sequence), (table["tuple"], abc.Sequence),
                        (table["set"], abc.Set), (table.keys(), abc.KeysView), (table.keys(), abc.Set),
                        (table.items(), abc.ItemsView), (table.values(), abc.ValuesView)]:
        assert isinstance(value, kind) and isinstance(value, abc.Collection), kind
        assert not isinstance(value, (abc.MutableMapping, abc.MutableSequence, abc.MutableSet))
    assert not isinstance(table, abc.Sequence)


def test_nothing_changes_it():
    original = {"list": [1], "set": {1}}
    table = csp.freeze(original)
    for change in ["table['x'] = 1", "del table['list']", "table.update(x=1)", "table.pop('set')", "table |= {}",
                   "table['list'][0] = 2", "table['list'].append(2)", "table['list'] += [2]", "table['set'].add(2)"]:
        with raises(TypeError):
            exec(change, {"table": table})
    original["list"].append(2)
    equal(csp.thaw(table), {"list": [1], "set": {1}})


def test_refusals_give_the_way():
    for value, way in [({"rows": [1, threading.Lock()]}, "value['rows'][1] is a '_thread.lock'"),
                       ([{(1, len): 2}], "value[0] (a key)[1] is a"), ({(1, 2): {len}}, "value[(1, 2)] (a member)"),
                       (defaultdict(list), "value is a 'collections.defaultdict'"), ([bytearray()], "'bytearray'")]:
        with raises(csp.NotShareableError, way):
            csp.freeze(value)


def test_shared_parts_cycles_and_depth():
    doubling = [1]
    for _ in range(100):
        doubling = [doubling, doubling]
    thawed = csp.thaw(csp.freeze(doubling))
    assert thawed[0] is thawed[1] and thawed[0] is not doubling[0]

    ring = ([],)
    ring[0].append(ring)
    thawed = csp.thaw(csp.freeze([csp.freeze(ring)]))[0]
    assert thawed[0][0] is thawed

    depth = effort(100_000)
    nested = []
    for _ in range(depth):
        nested = [nested]
    frozen = csp.freeze(nested)
    for walker in frozen, csp.thaw(frozen):
        for _ in range(depth):
            walker, = walker
        assert walker == []


def test_copies_and_pickles():
    table = csp.freeze({"a": (1, {2})})
    assert copy.deepcopy(table) is table and csp.freeze(table) is table
    equal(pickle.loads(pickle.dumps(table)), table)


def test_parts_cross_and_outlive_their_maker():
    def make():
        return csp.freeze({n: {"square": n * n, "tags": [str(n)]} for n in range(500)})

    def total(table):
        return sum(row["square"] for row in table.values()), table[7]["tags"]

    table = csp.spawn(make).join()
    results = [handle.join() for handle in [csp.spawn(total, table) for _ in range(3)]]
    del table
    for squares, tags in results:
        equal((squares, csp.thaw(tags)), (sum(n * n for n in range(500)), ["7"]))
        equal(type(tags), csp.FrozenSequence)


def test_parts_of_two_tables_in_one_stream():
    channel = csp.Channel(None)
    for name in "first", "second":
        for part in csp.freeze([[name, n] for n in range(3)]):
            channel.send(part)
    channel.close()
    dropped = csp.thaw(channel.recv())
    kept = list(channel)
    equal([dropped, *kept], [[name, n] for name in ("first", "second") for n in range(3)])


def test_text_of_each_short_length():
    texts = ["".join(chr(first + n) for n in range(length)) for first in (65, 200, 900, 70000) for length in range(20)]
    table = csp.freeze({text: text for text in texts})
    equal([table[text] for text in texts], texts)
    equal(csp.spawn(list, texts).join(), texts)


def test_the_maker_pays_until_the_last_user_lets_go():
    def hoard():
        data = list(range(50_000))
        for _ in range(100):
            csp.freeze(data)
        kept = []
        with raises(MemoryError):
            for _ in range(100):
                kept.append(csp.freeze(data))
        kept.clear()
        return len(csp.freeze(data))

    equal(csp.spawn(hoard, memory_limit=8 << 20).join(), 50_000)


def test_a_reader_pays_nothing():
    table = csp.freeze(list(range(1_000_000)))
    equal(csp.spawn(lambda: table[-1], memory_limit=2 << 20).join(), 999_999)


def test_a_change_meanwhile_is_an_error():
    data = [[n] for n in range(20_000)]
    signal.signal(signal.SIGALRM, lambda *details: data.append(0))
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    with raises(RuntimeError, "a list changed size while it was being frozen"):
        while True:
            csp.freeze(data)
    signal.setitimer(signal.ITIMER_REAL, 0)


run_tests(globals())
