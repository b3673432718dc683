"""How codecs are found, and how they fail."""
import codecs
import warnings

from checks import equal, raises, run_tests


def test_names_are_normalized():
    asked = []
    codecs.register(asked.append)
    with raises(LookupError):
        codecs.lookup(" No--Such é.Codec ")
    codecs.unregister(asked.append)
    equal(asked, ["no_such_.codec"])


def test_a_plain_error_names_its_codec():
    with raises(UnicodeError, "encoding with 'idna' codec failed (UnicodeError: label") as caught:
        ("a" * 64 + ".b").encode("idna")
    equal(type(caught.error.__cause__), UnicodeError)
    with raises(UnicodeEncodeError) as caught:
        "é".encode("koi8_r")
    equal(caught.error.__cause__, None)


def test_escaped_bytes_are_not_blamed():
    with raises(UnicodeEncodeError) as caught:
        "\udc80\ud800".encode("utf-8", "surrogateescape")
    equal((caught.error.start, caught.error.end), (1, 2))


def test_backslash_escapes():
    equal(codecs.escape_decode(rb"[\x]", "replace"), (b"[?]", 4))
    with raises(ValueError, "invalid \\x escape at position 1"):
        codecs.escape_decode(rb"[\x]")
    equal(codecs.raw_unicode_escape_decode(b"a\\", None, False), ("a", 1))
    with warnings.catch_warnings(record=True, action="always") as caught:
        equal(rb"\q\z".decode("unicode_escape"), "\\q\\z")
    equal([str(each.message) for each in caught], ["invalid escape sequence '\\q'"])


def test_tables_with_wrong_entries():
    with raises(TypeError, "range(256)"):
        codecs.charmap_encode("a", None, {97: 256})
    with raises(TypeError, "range(0x110000)"):
        codecs.charmap_decode(b"a", None, {97: 0x110000})


run_tests(globals())
