"""`pyexpat`, and the library modules that parse with it."""
import gc
import io
import pickle
import plistlib
import xml.dom.minidom
import xml.sax
import xmlrpc.client
from xml.etree import ElementTree
from xml.parsers import expat

from checks import equal, raises, run_tests


def test_the_library_parses():
    root = ElementTree.fromstring("<a xmlns:n='urn:n' k='é'><n:b>x &amp; y</n:b></a>")
    equal((root.attrib, root[0].tag, root[0].text), ({"k": "é"}, "{urn:n}b", "x & y"))
    document = xml.dom.minidom.parseString('<!DOCTYPE a [<!ENTITY e "v">]><a>&e;<![CDATA[<]]><!--c--></a>')
    equal(document.documentElement.toxml(), "<a>v<![CDATA[<]]><!--c--></a>")
    equal(document.doctype.internalSubset, '<!ENTITY e "v">')
    equal(plistlib.loads(plistlib.dumps({"a": [1, 2.5, b"x"]})), {"a": [1, 2.5, b"x"]})
    equal(xmlrpc.client.loads(xmlrpc.client.dumps((1, {"k": "v"}), "m")), ((1, {"k": "v"}), "m"))
    with raises(xml.sax.SAXParseException, "mismatched tag"):
        xml.sax.parseString(b"<a></b>", xml.sax.ContentHandler())


def test_encodings():
    for encoding in ("utf-8", "utf-16", "cp1252", "iso-8859-15"):
        source = f"<?xml version='1.0' encoding='{encoding}'?>\r\n<a>€\r\n</a>".encode(encoding)
        equal(ElementTree.parse(io.BytesIO(source)).getroot().text, "€\n")
    equal(ElementTree.fromstring("<a>é</a>".encode("utf-8-sig")).text, "é")
    with raises(ValueError, "multi-byte encodings are not supported"):
        expat.ParserCreate().Parse(b"<?xml version='1.0' encoding='utf-32'?><a/>", True)
    with raises(LookupError):
        expat.ParserCreate().Parse(b"<?xml version='1.0' encoding='nothing'?><a/>", True)


def test_an_error_says_where():
    with raises(expat.ExpatError, "mismatched tag: line 2, column 2") as caught:
        expat.ParserCreate().Parse("<a>\n</b>", True)
    error = pickle.loads(pickle.dumps(caught.error))
    equal((error.lineno, error.offset, expat.errors.messages[error.code]), (2, 2, "mismatched tag"))
    equal(type(error).__module__, "xml.parsers.expat")


def test_a_handler_that_raises_is_the_last():
    seen = []

    def start(name, attributes):
        seen.append(name)
        raise KeyError(name)
    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = seen.append
    with raises(KeyError):
        parser.Parse("<a/>", True)
    equal(seen, ["a"])


def test_a_handler_removes_itself_in_the_middle_of_text():
    parser = expat.ParserCreate("iso-8859-1")
    seen = []

    def take(text):
        seen.append(text)
        parser.CharacterDataHandler = None
    parser.CharacterDataHandler = take
    parser.Parse(b"<a>" + b"\xe9" * 5000 + b"</a>", True)
    equal(len(seen), 1)


def test_long_and_deep_documents():
    equal(ElementTree.fromstring("<a>" + "€" * 800_000 + "</a>").text, "€" * 800_000)
    parser = expat.ParserCreate()
    ends = []
    parser.EndElementHandler = ends.append
    parser.Parse("<a>" * 50_000 + "</a>" * 50_000, True)
    equal(len(ends), 50_000)


def test_entities_that_multiply_are_refused():
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    with raises(expat.ExpatError, "amplification"):
        expat.ParserCreate().Parse(f'<!DOCTYPE a [<!ENTITY e0 "{"x" * 100}">{entities}]><a>&e9;</a>', True)


def test_external_entities():
    parser = expat.ParserCreate()
    names = []
    parser.StartElementHandler = lambda name, attributes: names.append(name)
    parser.ExternalEntityRefHandler = lambda context, *_: parser.ExternalEntityParserCreate(context).Parse("<b/>", True)
    parser.Parse('<!DOCTYPE a [<!ENTITY e SYSTEM "part">]><a>&e;<c/></a>', True)
    equal(names, ["a", "b", "c"])
    gc.collect()


run_tests(globals())
