"""Expat, libbz2, liblzma and mmap keep to the limits, and misuse of them raises where CPython would crash."""
import bz2
import copy
import gc
import lzma
import mmap
import pyexpat
import threading
from xml.etree import ElementTree

import csp
from checks import equal, raises, run_tests

MIB = 1 << 20


def parse(source, handler=None):
    parser = pyexpat.ParserCreate()
    if handler is not None:
        setattr(parser, handler, lambda *arguments: None)
    return parser.Parse(source, True)


def is_refused(work, *arguments):
    try:
        work(*arguments)
    except MemoryError:
        return True
    return False


def test_their_memory_is_charged():
    def run(xz, bzip):
        def hold_decompressors():
            kept = [bz2.BZ2Decompressor() for _ in range(8)]
            return [decompressor.decompress(bzip[:20]) for decompressor in kept]
        return [is_refused(parse, "<a>" * 300_000), is_refused(lzma.LZMACompressor), is_refused(lzma.decompress, xz),
                is_refused(hold_decompressors), is_refused(mmap.mmap, -1, 32 * MIB), is_refused(parse, "<a/>")]
    wide = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 16 * MIB}]
    handle = csp.spawn(run, lzma.compress(b"x", filters=wide), bz2.compress(b"x"), memory_limit=16 * MIB)
    equal(handle.join(), [True] * 5 + [False])


def test_a_chain_of_entities_cannot_overflow_the_stack():
    def chain(length, body):
        entities = "".join(f'<!ENTITY e{level + 1} "&e{level};">' for level in range(length))
        return f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]>' + body.format(f"&e{length};")

    def run():
        for body in ("<a>{}</a>", "<a b='{}'/>"):
            for handler in (None, "DefaultHandlerExpand", "EntityDeclHandler"):
                equal(parse(chain(300, body), handler), 1)
                with raises(RecursionError, "entities"):
                    parse(chain(5000, body), handler)
        characters = "".join(f'<!ENTITY c{code} "&#{code};">' for code in range(200, 5000))
        equal(parse(f"<!DOCTYPE a [{characters}]><a>&c300;</a>", "DefaultHandlerExpand"), 1)
    csp.go(run).join()


def test_a_deep_tree_takes_no_stack():
    def run(depth):
        root = copy.deepcopy(ElementTree.fromstring("<a>" * depth + "</a>" * depth))
        return sum(1 for _ in root.iter())
    equal(csp.go(run, 30_000).join(), 30_000)


def test_an_endless_tree_keeps_to_the_limits():
    def search_a_ring():
        ring = ElementTree.Element("a")
        ring.append(ring)
        return is_refused(list, ring.iter("b"))

    def search_shared_subtrees():
        root = ElementTree.Element("a")
        for _ in range(100):
            root, child = ElementTree.Element("a"), root
            root.extend([child, child])
        return list(root.iter("b"))
    assert csp.spawn(search_a_ring, memory_limit=8 * MIB).join()
    with raises(csp.Stopped, "time"):
        csp.spawn(search_shared_subtrees, time_limit=0.1).join()


def test_a_running_tree_parser_cannot_be_fed_or_restarted():
    for misuse in lambda: parser.feed("<b/>"), lambda: parser.__init__():
        parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(lambda *arguments: misuse()))
        with raises(RuntimeError, "already running"):
            parser.feed("<a/>")


def test_errors_cross_to_an_interpreter_that_has_not_imported_them():
    with raises(pyexpat.ExpatError) as caught:
        csp.spawn(parse, "<a>").join()
    equal(csp.spawn(lambda error: (type(error).__name__, error.lineno), caught.error).join(), ("ExpatError", 1))


def test_a_running_parser_cannot_be_fed():
    parser = pyexpat.ParserCreate()
    parser.EndElementHandler = lambda name: parser.Parse("<b/>" * 1000)
    with raises(RuntimeError, "already running"):
        parser.Parse("<a><b/></a>")


def test_an_entity_parser_outlives_its_parent():
    parser = pyexpat.ParserCreate().ExternalEntityParserCreate(None)
    gc.collect()
    equal(parser.Parse("<!ELEMENT a ANY>", False), 1)


def test_tasks_switch_inside_handlers():
    channel = csp.Channel()

    def send_names(letter):
        parser = pyexpat.ParserCreate()
        parser.EndElementHandler = channel.send
        parser.Parse(f"<{letter}>" * 50 + f"</{letter}>" * 50, True)
    tasks = [csp.go(send_names, letter) for letter in "ab"]
    equal(sorted(channel.recv() for _ in range(100)), ["a"] * 50 + ["b"] * 50)
    for task in tasks:
        task.join()


def test_threads_share_a_compressor():
    compressor = bz2.BZ2Compressor()
    threads = [threading.Thread(target=compressor.compress, args=(b"ab" * 5000,)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    equal(bz2.decompress(compressor.flush()), b"ab" * 20_000)


def test_a_kill_stops_compression():
    def run(module, started):
        import random
        compress = __import__(module).compress
        data = random.randbytes(1 << 16).translate(b"ab" * 128) * 1000
        started.send(None)
        compress(data)
        started.send("finished")
    for module in ("bz2", "lzma"):
        started = csp.Channel(2)
        handle = csp.spawn(run, module, started)
        started.recv()
        handle.kill()
        with raises(csp.Stopped):
            handle.join()
        equal(len(started), 0)


def test_mappings_do_not_fault():
    mapping = mmap.mmap(-1, 16)
    mapping[0] = 1
    mapping.resize(MIB)
    equal((mapping[0], mapping[-1]), (1, 0))

    class Closing:
        def __index__(self):
            mapping.close()
            return 0
    with raises(ValueError, "closed"):
        mapping[0] = Closing()
    with raises(TypeError, "PROT_READ"):
        mmap.mmap(-1, 16, prot=0).read()


run_tests(globals())
