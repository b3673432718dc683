"""What the fuzzer's bytes are fed to. An input may be refused with an ordinary error; SystemError is a finding."""
import ast
import collections
import dataclasses
import enum
import json
import marshal
import pickle
import re
import struct
import warnings

import csp

warnings.simplefilter("ignore")
REFUSALS = (SyntaxError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError,
            MemoryError, EOFError, re.error, struct.error)
SAMPLES = [0, -7, 2**70, 1.5, -0.0, 1e300, float("nan"), 3 - 2j, "", "é\U0001f600", b"ab", True, None, (1, 2), {"a": 1}]


def attempt(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except REFUSALS:
        return None


def compiler(data):
    for mode in "exec", "eval", "single":
        attempt(compile, data, "input", mode)
    if tree := attempt(ast.parse, data):
        attempt(compile, tree, "tree", "exec")


def regex(data):
    source, _, subject = data.partition(b"\n")
    for source, subject in (source, subject), (source.decode(errors="replace"), subject.decode(errors="replace")):
        if pattern := attempt(re.compile, source):
            for match in filter(None, [pattern.match(subject), pattern.fullmatch(subject), *pattern.finditer(subject)]):
                assert match[0] == subject[match.start():match.end()]
                match.groups()
            pattern.split(subject)
            attempt(pattern.sub, subject, subject)


def formats(data):
    text = data.decode(errors="replace")
    for sample in SAMPLES:
        attempt(format, sample, text)
        attempt(text.format, sample, 3, a=sample)
        for template in text, data:
            attempt(template.__mod__, sample)
            attempt(template.__mod__, (3, sample))


def structs(data):
    layout, _, packed = data.partition(b"\n")
    if (codec := attempt(struct.Struct, layout)) and codec.size < 10_000:
        values = codec.unpack(packed.ljust(codec.size, b"\x7f")[:codec.size])
        assert repr(codec.unpack(codec.pack(*values))) == repr(values)
        for sample in SAMPLES:
            attempt(codec.pack, *[sample] * len(values))


class Plain:
    pass


class Slotted:
    __slots__ = "link",


Pair = collections.namedtuple("Pair", "left right")


def graph(data):
    """Each pair of bytes makes an object from earlier ones, or links an earlier one to a later."""
    nodes = [[], *SAMPLES]
    for code, pick in zip(data[::2], data[1::2]):
        one, other = nodes[-1 - pick % 16 % len(nodes)], nodes[-1 - pick // 16 % len(nodes)]
        nodes.append(attempt([
            lambda: [one, other], lambda: (one, other), lambda: {pick: one}, lambda: Pair(one, other), Plain, Slotted,
            lambda: collections.deque([one]), lambda: collections.OrderedDict(key=one), lambda: KeyError(one),
            lambda: one.append(other), lambda: one.update(link=other), lambda: setattr(one, "link", other),
            lambda: chr(pick * 4111) * pick * 9, lambda: bytes(pick * 99), lambda: bytearray(pick), lambda: -pick**pick,
            lambda: {pick, str(pick)}, lambda: frozenset(range(pick % 4)),
        ][code % 18]))
    return nodes


def parts(node):
    if isinstance(node, dict):
        return [*node, *node.values()]
    if isinstance(node, (list, tuple, collections.deque)):
        return list(node)
    if isinstance(node, (Plain, Slotted, KeyError)):
        return [getattr(node, "link", None), *getattr(node, "args", ())]
    return None


def crossing(data):
    """The copy must have the same types and values, and mutable parts must be shared in the same way."""
    channel, sent = csp.Channel(1), graph(data)
    channel.send(sent)
    pending, copies = [(sent, channel.recv())], {}
    while pending:
        original, copy = pending.pop()
        assert type(original) is type(copy)
        if parts(original) is None:
            assert original == copy or repr(original) == repr(copy)
        elif id(original) in copies:
            assert copies[id(original)] is copy or isinstance(copy, tuple)
        else:
            copies[id(original)] = copy
            pending += zip(parts(original), parts(copy), strict=True)


class DataOnly(pickle.Unpickler):
    def find_class(self, module, name):
        return {"Plain": Plain, "list": list, "dict": dict, "Pair": Pair}[name]


def decoders(data):
    import io
    attempt(json.loads, data)
    attempt(marshal.loads, data)
    for encoding in "utf-8", "utf-7", "utf-16", "utf-32", "unicode_escape", "raw_unicode_escape":
        attempt(data.decode, encoding, "backslashreplace")
    for number in int, float, complex, float.fromhex:
        attempt(number, data.decode(errors="replace"))
    try:
        attempt(DataOnly(io.BytesIO(data)).load)
    except pickle.UnpicklingError:
        pass


@dataclasses.dataclass(frozen=True)
class Record:
    link: object = None


Flags = enum.Flag("Flags", "ONE TWO")


def cluster_messages(data):
    """Bytes from the network are refused with ReceiveError alone, and what is read can be sent on."""
    from _skerry.cluster import values
    reader = values.Reader()
    reader.register(Record)
    reader.register(Flags)
    try:
        value = reader.decode(data)
    except csp.ReceiveError as error:
        assert not isinstance(error.__cause__, SystemError)
        return
    if encoded := attempt(values.encode, value, 1 << 20):
        assert type(reader.decode(encoded)) is type(value)


def run(target, data):
    globals()[target](data)
