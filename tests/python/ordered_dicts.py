"""collections.OrderedDict keeps its order through any changes, and its views act as a dict's do."""
import gc
import json
import random
import weakref
from collections import OrderedDict, abc

from checks import effort, equal, raises, run_tests


def test_against_a_list():
    chance = random.Random(1)
    ordered, model = OrderedDict(), []
    for _ in range(effort(20000)):
        key, action, last = chance.randrange(60), chance.random(), chance.random() < 0.5
        if action < 0.001:
            ordered.clear()
            model.clear()
        elif key not in model:
            ordered[key] = -key
            model.append(key)
        elif action < 0.3:
            equal(ordered.popitem(last)[0], model.pop(-1 if last else 0))
        elif action < 0.6:
            equal(ordered.pop(key), -key)
            model.remove(key)
        else:
            ordered.move_to_end(key, last)
            model.remove(key)
            model.insert(len(model) if last else 0, key)
        equal(list(ordered), model)
    equal(list(reversed(ordered.items())), [(key, -key) for key in reversed(model)])


def test_others_see_the_order():
    ordered = OrderedDict(a=1, b=2, c=3)
    ordered.move_to_end("a")
    for seen in dict(ordered), {**ordered}, (lambda **named: named)(**ordered), json.loads(json.dumps(ordered)):
        equal(list(seen), ["b", "c", "a"])
    assert ordered == dict(a=1, b=2, c=3) and ordered != OrderedDict(a=1, b=2, c=3)
    with raises(TypeError, "unhashable"):
        hash(ordered)


def test_views():
    ordered = OrderedDict(a=1, b=2)
    keys, values, items = ordered.keys(), ordered.values(), ordered.items()
    assert isinstance(keys, abc.KeysView) and isinstance(values, abc.ValuesView) and isinstance(items, abc.ItemsView)
    equal([keys & "bc", "bc" - keys, keys | {1}, keys ^ keys], [{"b"}, {"c"}, {"a", "b", 1}, set()])
    assert {"b": 0, "a": 0}.keys() == keys == {"a", "b"} and items > {("a", 1)} and keys.isdisjoint("xy")
    assert "a" in keys and 2 in values and ("a", 2) not in items
    equal(repr(items), "odict_items([('a', 1), ('b', 2)])")


def test_a_change_stops_an_iterator():
    ordered = OrderedDict(a=1, b=2)
    with raises(RuntimeError, "mutated during iteration"):
        for key in ordered:
            ordered.move_to_end(key)


def test_changes_through_dict():
    ordered = OrderedDict.fromkeys(range(5))
    dict.update(ordered, dict.fromkeys(range(100, 200)))
    for key in range(5, 300):
        if key not in ordered:
            ordered[key] = None
    del ordered[250], ordered[150]
    ordered.move_to_end(2)
    equal(list(ordered), [0, 1, *range(3, 100), *range(200, 250), *range(251, 300), 2])


def test_a_cycle_through_a_key_is_collected():
    class Key:
        pass
    key = Key()
    key.owner = OrderedDict({key: 1})
    watcher = weakref.ref(key.owner)
    del key
    gc.collect()
    assert watcher() is None


run_tests(globals())
