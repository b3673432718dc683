"""cluster.serve and cluster.map on one healthy server."""
import dataclasses
import itertools
import os
import subprocess
import sys
import time

import csp
from brokers import Broker, PlainClient, ending_with_us, run_tests_beside_slow_ones, until
from checks import effort, equal, raises


@dataclasses.dataclass
class Point:
    x: int


def perform(item):
    match item:
        case ("divide", number):
            return 1 / number
        case ("bytes", size):
            return bytes(size)
        case ("sleep", seconds):
            return time.sleep(seconds)
        case "function":
            return perform
        case "exit":
            sys.exit(3)
        case Point(x):
            return Point(x + 1)
    return item


def test_results_come_in_order():
    count = effort(20_000)
    equal(list(cluster.map("perform", range(count))), list(range(count)))
    equal(list(cluster.map("perform", [])), [])
    uneven = [*range(500), ("sleep", 0.25), *range(500)]
    equal(list(cluster.map("perform", iter(uneven))), [*range(500), None, *range(500)])
    equal(csp.spawn(lambda: list(cluster.map("perform", "ab"))).join(), ["a", "b"])


def test_it_reads_only_a_bounded_way_ahead():
    source = itertools.count()
    results = cluster.map("perform", source)
    equal(next(source), 0)
    equal(list(itertools.islice(results, 5000)), list(range(1, 5001)))
    results.close()
    assert next(source) < 5000 + 200_000
    until(lambda: plain.ask("STREAM.INFO.SKERRY_SERVICE_perform")["state"]["messages"] == 0, "the calls to go")


def test_an_item_may_depend_on_a_result():
    for source in csp.Channel(1), cluster.channel("source"):
        source.send(0)
        for result in cluster.map("perform", source):
            if result < 5:
                source.send(result + 1)
            else:
                source.close()
        equal(result, 5)


def test_large_items_and_results():
    large = bytes(700_000)
    items = [*range(100), large, large, *[("bytes", len(large))] * 3]
    equal(list(cluster.map("perform", items)), [*range(100), *[large] * 5])


def failure_after_300(item, kind, text):
    results = []
    with raises(kind, text) as caught:
        results.extend(cluster.map("perform", itertools.chain(range(300), [item], itertools.count())))
    equal(results, list(range(300)))
    return caught.error


def test_a_failure_comes_at_its_place():
    error = failure_after_300(("divide", 0), csp.RemoteError, "ZeroDivisionError: division by zero")
    equal((error.type_name, error.message), ("ZeroDivisionError", "division by zero"))
    assert "in perform" in error.traceback and "answering" not in error.traceback and error.traceback in f"{error}\n"
    failure_after_300("exit", csp.RemoteError, "SystemExit")
    failure_after_300("function", csp.RemoteError, "NotShareableError")
    failure_after_300(("bytes", 2 << 20), csp.RemoteError, "too large")
    failure_after_300(len, csp.NotShareableError, "another machine")
    failure_after_300(Point(1), csp.RemoteError, "cluster.register")
    cluster.register(Point)
    equal(list(cluster.map("perform", [Point(1)])), [Point(2)])
    with raises(ZeroDivisionError):
        list(cluster.map("perform", (1 / number for number in (1, 0))))


def test_arguments():
    with raises(TypeError):
        cluster.serve("bad", 1)
    with raises(ValueError):
        cluster.serve("bad", abs, workers=0)
    with raises(TypeError):
        cluster.map("perform", 1)


def test_calls_wait_for_a_server():
    caller = csp.go(list, cluster.map("late", [-1, -2]))
    with raises(TimeoutError):
        caller.join(timeout=0.05)
    with csp.connect(broker.url) as other:
        server = other.serve("late", abs, workers=1)
        equal(caller.join(), [1, 2])
    with raises(csp.Stopped):
        server.join()
    waiting = csp.go(list, cluster.map("late", [-3]))
    waiting.cancel()
    with raises(csp.Stopped):
        waiting.join()


def test_a_cancelled_server_hands_its_call_on():
    begun = csp.Channel()
    first = cluster.serve("handed", lambda item: begun.send(None) or begun.recv(), workers=1)
    caller = csp.go(list, cluster.map("handed", [-1]))
    begun.recv()
    first.cancel()
    cluster.serve("handed", abs, workers=1)
    equal(caller.join(), [1])


def slow_test_a_lost_reply_is_asked_for_again():
    caller = csp.go(list, cluster.map("lossy", [-1]))
    with PlainClient(broker.port) as thief:
        until(lambda: thief.ask("CONSUMER.INFO.SKERRY_SERVICE_lossy.receivers").get("num_pending"), "the call")
        acknowledgement, _, _ = thief.request("$JS.API.CONSUMER.MSG.NEXT.SKERRY_SERVICE_lossy.receivers", b"1")
        thief.request(acknowledgement, b"+ACK")
        thief.request("skerry.service.lossy", b"\xff", {"Skerry-Version": "1"})  # a malformed call is passed over
    cluster.serve("lossy", abs, workers=1)
    equal(caller.join(), [1])


def slow_test_a_server_that_dies():
    program = f"import csp, os; csp.connect({broker.url!r}).serve('mortal', lambda _: os._exit(7), workers=1).join()"
    process = subprocess.Popen(ending_with_us(os.environ["SKERRY"], "-c", program))
    caller = csp.go(list, cluster.map("mortal", range(-50, 0)))
    equal(process.wait(), 7)
    cluster.serve("mortal", abs, workers=1)
    equal(caller.join(), list(range(50, 0, -1)))


with Broker() as broker, csp.connect(broker.url) as cluster, PlainClient(broker.port) as plain:
    cluster.serve("perform", perform, workers=2)
    run_tests_beside_slow_ones(globals())
