"""A reader and a writer made from docs/cluster-format.md, with cbor2 and a socket, exchange messages with Skerry."""
import subprocess
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import cbor2
from brokers import Broker, PlainClient, ending_with_us
from checks import equal, run_tests
from launch import ROOT, SKERRY, program, skerry

VERSION = {"Skerry-Version": "1"}
PRELUDE = """
import csp, dataclasses, enum
from collections import *
from datetime import *
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo
cluster = csp.connect(%r)
Point = cluster.register(dataclasses.make_dataclass("Point", ["x", "y"]))
Colour = cluster.register(enum.Flag("Colour", "RED BLUE"))
"""


def form(*parts):
    return cbor2.CBORTag(27, list(parts))


PLAIN = [None, True, False, 0, 23, 24, -1, 2**32, -2**63, 2**64 - 1, 2**64, -2**64 - 1, 10**40, 1.5, "", "é😀",
         b"\0\xff", [1, [2, {}]], {"a": 1, 2: None}, {1, 2}, Decimal("-1.10"), UUID(int=7)]
# Skerry's expression for a value, and what cbor2 takes it for.
VALUES = [(repr(value), value) for value in PLAIN] + [
    ("datetime(2024, 1, 2, 3, 4, 5, 6, timezone(timedelta(hours=2)))",
     datetime(2024, 1, 2, 3, 4, 5, 6, timezone(timedelta(hours=2)))),
    ("datetime(2024, 1, 2)", form("datetime", "2024-01-02T00:00:00", 0, None)),
    ("datetime(2024, 1, 2, tzinfo=ZoneInfo('Asia/Tokyo'))",
     form("datetime", "2024-01-02T00:00:00+09:00", 0, "Asia/Tokyo")),
    ("date(2024, 1, 2)", cbor2.CBORTag(1004, "2024-01-02")),
    ("time(3, 4)", form("time", "03:04:00", 0, None)),
    ("timedelta(1, 2, 3)", form("timedelta", 1, 2, 3)),
    ("(1, 'a', ())", form("tuple", 1, "a", form("tuple"))),
    ("frozenset([1])", form("frozenset", {1})),
    ("bytearray(b'a')", form("bytearray", b"a")),
    ("1+2j", form("complex", 1.0, 2.0)),
    ("'\\udc80'", form("str", b"\xed\xb2\x80")),
    ("Decimal('-Infinity')", form("Decimal", "-Infinity")),
    ("Counter('aa')", form("Counter", {"a": 2})),
    ("OrderedDict(a=1)", form("OrderedDict", {"a": 1})),
    ("deque([1], 2)", form("deque", [1], 2)),
    ("Point(1, 2)", form("dataclass", "Point", {"x": 1, "y": 2})),
    ("Colour.RED", form("enum", "Colour", "RED")),
    ("Colour(3)", form("enum", "Colour", 3)),
]
# What other encoders may write, and Skerry does not.
ALSO_READ = [("1.5", "f93e00"), ("1.5", "fa3fc00000"), ("1", "1b0000000000000001"), ("[1, 'ab']", "9f017f61616162ffff"),
             ("{1: b'ab'}", "bf015f41614162ffff"), ("{(1, 2): 3}", "a182010203"), ("7", "d9d9f707"),
             ("datetime(1970, 1, 1, 0, 0, 1, tzinfo=timezone.utc)", "c101")]


def on_skerry(source):
    return program(PRELUDE % broker.url + source)


def pull(stream):
    acknowledgement, headers, body = client.request(f"$JS.API.CONSUMER.MSG.NEXT.{stream}.receivers", b'{"batch":1}')
    equal(headers["Skerry-Version"], "1")
    client.request(acknowledgement, b"+ACK")
    return cbor2.loads(body)


def test_reading():
    on_skerry(f"for value in [{', '.join(text for text, _ in VALUES)}]: cluster.channel('out.1').send(value)")
    for _, value in VALUES:
        equal(pull("SKERRY_CHANNEL_out~2E1"), value)


def test_writing():
    on_skerry("cluster.channel('in')")
    for _, value in VALUES:
        client.store("in", cbor2.dumps(value), VERSION)
    for _, digits in ALSO_READ:
        client.store("in", bytes.fromhex(digits), VERSION)
    on_skerry(f"""for value in [{', '.join(text for text, _ in VALUES + ALSO_READ)}]:
        received = cluster.channel('in').recv(timeout=0)
        assert repr(received) == repr(value), (received, value)""")


def test_calling_and_serving():
    source = PRELUDE % broker.url + """
cluster.serve("inverse", lambda number: 1 / number, workers=1)
results = cluster.map("foreign", ["a"])
cluster.serve("foreign", abs).cancel()
print(flush=True)
input()
assert list(results) == ["A"]"""
    with subprocess.Popen(ending_with_us(SKERRY, "-c", source), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        with PlainClient(broker.port) as caller:
            call = {"reply": caller.inbox, "call": 9, "items": [cbor2.dumps(number) for number in (2, 0)]}
            client.request("skerry.service.inverse", cbor2.dumps(call), VERSION)
            first, last = (cbor2.loads(caller.read()[2]) for _ in range(2))
        equal(first, {"call": 9, "offset": 0, "results": [cbor2.dumps(0.5)]})
        equal((last["offset"], last["error"]["type"]), (1, "ZeroDivisionError"))
        child.stdin.write(b"\n")
        child.stdin.flush()
        call = pull("SKERRY_SERVICE_foreign")
        results = [cbor2.dumps(cbor2.loads(item).upper()) for item in call["items"]]
        reply = {"call": call["call"], "offset": 0, "results": results, "seconds": 0.001}
        client.publish(call["reply"], cbor2.dumps(reply), VERSION)
    equal(child.returncode, 0)


def test_the_example():
    files = sorted(ROOT.glob("docs/*.md"))
    equal(skerry(ROOT / "examples/word_count_cluster.py", *files).stdout,
          skerry(ROOT / "examples/word_count.py", *files).stdout)


with Broker() as broker, PlainClient(broker.port) as client:
    run_tests(globals())
