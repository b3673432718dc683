"""The native Element, TreeBuilder and XMLParser."""
import copy
import io
import pickle
import weakref
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, ParseError, SubElement, TreeBuilder, XMLParser, fromstring, tostring

from checks import equal, raises, run_tests


def tags(elements):
    return "".join(element.tag for element in elements)


def test_attributes():
    given = {"a": "1"}
    element = Element("e", given, b="2", tag="t")
    element.set("c", "3")
    equal((given, element.items()), ({"a": "1"}, [("a", "1"), ("b", "2"), ("tag", "t"), ("c", "3")]))
    equal(SubElement(element, "s", attrib=given, b="2").keys(), ["a", "b"])
    equal((element.get("a"), element.get("z"), Element("bare").get("z", default=0)), ("1", None, 0))
    with raises(TypeError, "argument 2 must be dict, not list"):
        Element("e", [])
    with raises(TypeError, "attrib must be dict"):
        element.attrib = None
    with raises(AttributeError):
        del element.text


def test_children_behave_as_a_list():
    parent, model = Element("p"), []
    a, b, c, d = map(Element, "abcd")
    for each in parent, model:
        each.extend(iter([a, b, c]))
        each.insert(-1, d)
        each[::-2] = [a, b]
        each[1:1] = each
        del each[::3]
        each.remove(b)
        each[-1] = c
    equal((list(parent), parent[1:], list(reversed(parent))), (model, model[1:], model[::-1]))
    for change in (lambda: parent.append("x"), lambda: parent.extend([1]), lambda: parent.__setitem__(0, None),
                   lambda: parent.__setitem__(slice(None), [a, 1]), lambda: parent["a"]):
        with raises(TypeError):
            change()
    with raises(IndexError, "child index out of range"):
        parent[9]
    equal(list(parent), model)


def test_a_subclass_decides_how_it_is_iterated():
    class Padded(Element):
        def __getitem__(self, index):
            return "xy"[index]
    equal(list(Padded("p")), ["x", "y"])


def test_searches():
    root = fromstring("<r xmlns:n='urn:a.b/c'>1<a>2<b/>3</a>4<n:a/><a k='v'/></r>")
    equal((root.findtext("a"), root.findtext("a[@k]"), root.findtext("b", "none")), ("2", "", "none"))
    equal([len(root.findall(path)) for path in ("a", "{urn:a.b/c}a", "{*}a", "{}a", ".//b", "*")], [2, 1, 3, 2, 1, 3])
    assert root.find("n:a", {"n": "urn:a.b/c"}) is root[1]
    equal((tags(root.iter("a")), len(list(root.iter("*")))), ("aa", 5))
    equal(("".join(root.itertext()), "".join(root[0].itertext())), ("1234", "23"))


def test_a_tree_may_change_while_it_is_walked():
    root = fromstring("<r><a><b/></a><c/></r>")
    walk = root.iter()
    equal(tags([next(walk), next(walk)]), "ra")
    root.clear()
    equal(tags(walk), "b")


def test_copies():
    root = fromstring("<r k='v'>text<a/>tail</r>")
    root.append(root[0])
    root[0].set("parts", [1])
    shallow, (deep, child) = copy.copy(root), copy.deepcopy([root, root[0]])
    equal(list(shallow), list(root))
    assert deep[0] is deep[1] is child is not root[0]
    assert deep.attrib == root.attrib and deep.attrib is not root.attrib
    assert child.get("parts") == [1] and child.get("parts") is not root[0].get("parts")
    equal((deep.text, child.tail), ("text", "tail"))
    equal(sorted(root.__getstate__()), ["_children", "attrib", "tag", "tail", "text"])
    loaded = pickle.loads(pickle.dumps(root))
    assert loaded[0] is loaded[1] and loaded[0].tail == "tail"


def test_a_deep_tree():
    depth = 20_000
    root = fromstring("<a>x" * depth + "</a>" * depth)
    equal((sum(1 for _ in root.iter("a")), len("".join(root.itertext()))), (depth, depth))
    for recurse in tostring, pickle.dumps:
        with raises(RecursionError):
            recurse(root)
    innermost = weakref.ref(list(root.iter())[-1])
    del root
    assert innermost() is None


def test_text_is_whole_however_it_is_cut():
    source = "<r>é\r\n<!--c-->&#8364;<?p q?><![CDATA[<]]><a/>t<!--c-->u</r>".encode()
    for step in 1, 3, len(source):
        parser = XMLParser()
        for start in range(0, len(source), step):
            parser.feed(source[start:start + step])
        root = parser.close()
        equal((root.text, root[0].tail), ("é\n€<", "tu"))
    keeping = XMLParser(target=TreeBuilder(insert_comments=True, insert_pis=True))
    equal(tostring(fromstring("<r>a<!--c-->b<?p q?>c</r>", keeping)), b"<r>a<!--c-->b<?p q?>c</r>")


def test_names_that_are_alike_are_told_apart():
    names = [f"{first}_ending" for first in "abcé"] + ["{u}a_ending", "{v}a_ending"]
    root = Element("r")
    root.extend(Element(name, {name: name}) for name in names * 2)
    loaded = fromstring(tostring(root, "unicode"))
    equal([(child.tag, child.keys()) for child in loaded], [(name, [name]) for name in names * 2])


def test_a_target_of_its_own():
    class Recorder(list):
        def __getattr__(self, name):
            return lambda *arguments: self.append((name, *arguments))
    target = Recorder()
    parser = XMLParser(target=target)
    parser.entity["e"] = "E"
    parser.feed("<!DOCTYPE r SYSTEM 's'><r xmlns='u' k='v'>&e;<!--c--><?p?></r>")
    parser.close()
    equal(list(target), [("doctype", "r", None, "s"), ("start_ns", "", "u"), ("start", "{u}r", {"k": "v"}),
                         ("data", "E"), ("comment", "c"), ("pi", "p", ""), ("end", "{u}r"), ("end_ns", ""), ("close",)])


def test_events():
    events = ElementTree.iterparse(io.BytesIO(b"<r xmlns:n='u'><a>t</a></r>"), ["start", "end", "start-ns", "end-ns"])
    equal([(event, getattr(subject, "tag", subject)) for event, subject in events],
          [("start-ns", ("n", "u")), ("start", "r"), ("start", "a"), ("end", "a"), ("end", "r"), ("end-ns", None)])
    with raises(ValueError, "unknown event 'stop'"):
        ElementTree.XMLPullParser(["stop"])


def test_errors():
    with raises(ParseError, "mismatched tag: line 2, column 2") as caught:
        fromstring("<a>\n</b>")
    equal((caught.error.code, caught.error.position), (7, (2, 2)))
    with raises(ParseError, "undefined entity &e;: line 1, column 26"):
        fromstring("<!DOCTYPE a SYSTEM 's'><a>&e;</a>")
    with raises(ValueError, "multi-byte"):
        fromstring("<?xml version='1.0' encoding='shift_jis'?><a/>".encode())
    with raises(ZeroDivisionError):
        fromstring("<a/>", XMLParser(target=TreeBuilder(lambda tag, attributes: 1 / 0)))
    with raises(ValueError, "wasn't called"):
        XMLParser.__new__(XMLParser).feed("<a/>")
    builder = TreeBuilder()
    with raises(IndexError):
        builder.end("a")
    builder.start("a", {})
    builder.end("a")
    with raises(ParseError, "multiple elements"):
        builder.start("b", {})


run_tests(globals())
