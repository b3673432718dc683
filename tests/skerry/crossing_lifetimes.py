"""What has crossed keeps its identity while anyone can name it, and is freed once nobody can."""
import gc
import sys
import weakref
from concurrent import interpreters

import csp
from checks import equal, raises, run_tests


class Table:
    pass


def make_class():
    class Made:
        def method(self):
            return Made

    return Made


def make_namespace(source):
    names = {}
    exec(source, names)
    return names


def test_a_class_is_freed_once_no_interpreter_uses_it():
    other, made = interpreters.create(), make_class()
    watch = weakref.ref(made)
    other.prepare_main(kept=made())
    del made
    gc.collect()
    assert type(other.call(eval, "__import__('__main__').kept", {})) is watch()
    other.exec("import gc, weakref; watch = weakref.ref(type(kept)); del kept; gc.collect()")
    gc.collect()
    equal(watch(), None)
    other.exec("gc.collect(); assert watch() is None")
    other.close()


def test_a_message_keeps_what_it_names():
    channel, made = csp.Channel(1), make_class()
    watch = weakref.ref(made)
    channel.send(made())
    del made
    gc.collect()
    assert type(channel.recv()) is watch()
    gc.collect()
    equal(watch(), None)


def test_the_receiver_keeps_its_state_while_the_sender_can_return():
    other = interpreters.create()
    names = make_namespace("def keep(value):\n    global kept\n    kept = value\ndef give():\n    return kept")
    other.call(names["keep"], (make_class(), Table))
    for _ in range(2):
        other.call(gc.collect)
        gc.collect()
    first = other.call(names["give"])
    assert first[1] is Table and first[0]().method() is first[0]
    watch = weakref.ref(first[0])
    del names, first
    for _ in range(2):
        gc.collect()
        other.call(gc.collect)
    gc.collect()
    equal(watch(), None)
    other.close()


def test_long_runs_stay_level():
    def memory():
        return csp.stats()["memory_bytes"]

    def run(rounds, make):
        for _ in range(rounds):
            sent = make()
            assert other.call(lambda value: value, sent)[0] is sent[0]
        return memory() + other.call(memory)

    other = interpreters.create()
    before = run(3, lambda: [object() for _ in range(2000)])
    assert run(20, lambda: [object() for _ in range(2000)]) < before + 400_000
    other.close()


def test_classes_are_freed_with_no_full_collection():
    gc.collect()
    channel, watches = csp.Channel(1), []
    for _ in range(300):
        made = make_class()
        watches.append(weakref.ref(made))
        channel.send(made)
        channel.recv()
        if len(watches) % 100 == 0:
            gc.collect(1)
    assert sum(watch() is None for watch in watches) > 100


def test_a_global_that_was_sent_is_freed_by_del():
    source = "def read():\n    return table\nclass Reader:\n    def read(self):\n        return table"
    channel = csp.Channel(2)
    for wrap in lambda item: item, lambda item: [item], lambda item: {1: item}, lambda item: (item,):
        names, table = make_namespace(source), Table()
        watch = weakref.ref(table)
        names["table"] = wrap(table)
        needs_collection = isinstance(names["table"], tuple)
        for each in "read", "Reader":
            channel.send(names[each])
        del table, names["table"]
        if needs_collection:
            gc.collect()
        equal(watch(), None)
        channel.recv(), channel.recv()


def test_a_deleted_global_is_gone_for_the_receiver():
    other = interpreters.create()
    names = make_namespace("def read():\n    return len\nclass Reader:\n    def read(self):\n        return len")
    for reader in names["read"], names["Reader"]().read:
        for value in None, [1], [2], "text":
            names["len"] = value
            equal(other.call(reader), value)
            del names["len"]
            assert other.call(reader) is len
    other.close()


def test_replaced_code():
    def answer():
        return "old", abs

    answer.__code__ = answer.__code__.replace(co_consts=(None, "new"), co_names=("len",), co_name="renamed",
                                              co_firstlineno=700)
    equal(csp.spawn(answer).join(), ("new", len))
    equal(csp.spawn(lambda: (answer.__code__.co_name, answer.__code__.co_firstlineno)).join(), ("renamed", 700))

    def fail():
        raise KeyError

    fail.__code__ = fail.__code__.replace(co_name="renamed")
    with raises(KeyError) as caught:
        csp.spawn(fail).join()
    entry = caught.error.__traceback__
    while entry.tb_next:
        entry = entry.tb_next
    equal(entry.tb_frame.f_code.co_name, "renamed")


def test_native_functions_cross_ready_for_use():
    from time import localtime
    from warnings import warn
    csp.spawn(lambda: warn("quiet", PendingDeprecationWarning)).join()
    equal(csp.spawn(localtime, 0).join(), localtime(0))
    everything = [value for name in sys.builtin_module_names for value in vars(__import__(name)).values()
                  if callable(value)]
    returned = csp.spawn(list, everything).join()
    equal([value for value, back in zip(everything, returned) if value is not back], [])


run_tests(globals())
