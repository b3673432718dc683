"""--trace, as JSON, and --stats. trace_page.py has the page."""
import json
import signal
import tempfile
from pathlib import Path

from checks import equal, run_tests
from launch import ROOT, program, start

scratch = tempfile.TemporaryDirectory()
JSON = Path(scratch.name, "trace.json")
NASTY = "</script><img src=x>\"\\\n\ud800é"
BUSY = f"""
    import csp, gc, threading
    def spin(stop):
        while not stop():
            pass
    def enough():
        return csp.stats()["forced_switches"] >= 20
    def neighbour(orders):
        orders.recv()
        spin(lambda: orders.closed)
    with csp.Channel(name="orders") as orders:
        other = csp.spawn(neighbour, orders, name={NASTY!a})
        orders.send("go")
        threads = [threading.Thread(target=spin, args=(enough,), name=name) for name in "AB"]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    other.join()
    gc.collect()
"""


def read_trace():
    events = json.loads(JSON.read_bytes())["traceEvents"]
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    return sorted((event | {"lane": lanes[event["tid"]]} for event in events if "ts" in event), key=lambda e: e["ts"])


def test_hand_offs_can_be_read_back():
    program(BUSY, "--trace", JSON)
    events = read_trace()
    holds = [event for event in events if event["name"] == "holds the GIL" and event["pid"] == 1]
    requests = [event for event in events if event["name"] == "drop request"]
    forced = [(hold, following) for hold, following in zip(holds, holds[1:]) if hold["args"]["forced"]]
    assert len(forced) >= 20 and all(a["ts"] + a["dur"] <= b["ts"] + 0.001 for a, b in zip(holds, holds[1:]))
    for hold, following in forced:
        assert following["lane"] != hold["lane"] and hold["dur"] >= 4900, hold
        assert any(hold["ts"] <= request["ts"] <= following["ts"] and request["lane"] == following["lane"]
                   for request in requests)
    assert {"A", "B"} <= {hold["lane"] for hold, _ in forced}
    neighbour = [event for event in events if event["pid"] == 2]
    equal({event["lane"] for event in neighbour}, {NASTY.replace("\ud800", "\ufffd")})
    assert not any(event["name"] in ("waits for the GIL", "forced switch") for event in neighbour)
    assert any(event["name"] == "collects garbage" for event in events)
    equal([event["pid"] for event in events if event["ph"] == "f"], [2, 2, 1])  # the call, "go" and the result


def test_what_a_task_was_blocked_on():
    program("import csp\nidle = csp.Channel(name='idle')\ncsp.go(int).join()\nidle.recv()", "--trace", JSON, status=1)
    blocked = [event["args"] for event in read_trace() if event["name"] == "blocked"]
    equal(blocked[0], {"at": "<string>, line 4", "waits": "to receive from channel 'idle'"})
    assert "int" in [event["name"] for event in read_trace() if event.get("cat") == "task"]


def test_a_blocked_span_names_every_task_even_when_the_last_to_run_has_ended():
    program("""\
        import csp
        for _ in range(2):
            csp.go(csp.Channel().recv)
        csp.go(int)
        csp.Channel().recv()
    """, "--trace", JSON, status=1)
    blocked = next(event["args"] for event in read_trace() if event["name"] == "blocked")
    unnamed = "to receive from channel #{} (made at <string>, line {})"
    equal(blocked["waiting"], 3)
    equal([(task["task"], task["name"], task["waits"], task["at"]) for task in blocked["tasks"]],
          [(3, "recv", unnamed.format(2, 3), ""), (2, "recv", unnamed.format(1, 3), ""),
           (1, "main", unnamed.format(3, 5), "<string>, line 5")])


def test_a_message_has_its_channel_and_both_lines():
    program("""\
        import csp
        def count(numbers):
            for number in range(1000):
                numbers.send(number)
        numbers = csp.Channel(name="numbers")
        csp.spawn(count, numbers), csp.go(count, numbers)
        for _ in range(2000):
            numbers.recv()
    """, "--trace", JSON)
    sends, messages = {}, []
    for event in json.loads(JSON.read_bytes())["traceEvents"]:
        if event["ph"] == "s":
            sends[event["id"]] = event
        elif event["ph"] == "f":
            send = sends.pop(event["id"])
            assert send["ts"] <= event["ts"], (send, event)
            messages.append((send["args"]["channel"], send["args"]["at"], event["args"]["at"]))
    equal((sends, messages.count(("channel 'numbers'", "<string>, line 4", "<string>, line 8"))), ({}, 2000))


def test_a_span_has_its_carrier_until_it_is_pinned():
    program("""
        import csp, threading
        def work():
            csp.go(int, name="shared").join()
            threading.get_native_id()
            csp.go(int, name="pinned").join()
        csp.spawn(work).join()
    """, "--trace", JSON)
    carriers = {event["name"]: event["args"].get("carrier") for event in read_trace() if event.get("cat") == "task"}
    equal((carriers["main"], type(carriers["shared"]), carriers["pinned"]), (None, int, None))


def fields_of(path):
    return {(event["ph"], event.get("cat"), field) for event in json.loads(path.read_bytes())["traceEvents"]
            for field in [*event, *(f"args.{name}" for name in event.get("args", ()))]}


def test_it_still_has_all_that_earlier_files_had():
    program(BUSY + "    import hashlib; hashlib.sha256(bytes(1 << 20))", "--trace", JSON)
    equal(fields_of(ROOT / "tests/pickles/trace_1.json") - fields_of(JSON), set())


def test_it_is_written_after_control_c():
    with start("print(flush=True)\nwhile True: pass", "--trace", JSON) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        child.communicate()
    assert any(event["name"] == "holds the GIL" for event in read_trace())


def test_bad_paths_are_reported_first():
    for path, complaint in (f"{scratch.name}/none/trace.json", "cannot write"), ("trace.txt", ".json or .html"):
        done = program("print('ran')", "--trace", path, status=2)
        assert complaint in done.stderr and not done.stdout


def test_statistics():
    rows = program("""
        import csp
        channel = csp.Channel()
        def work():
            csp.go(int).join()
            for _ in range(3):
                channel.send(len(bytearray(8 << 20)))
        handle = csp.spawn(work)
        [channel.recv() for _ in range(3)], handle.join()
    """, "--stats").stderr.splitlines()
    main, work = (row.split() for row in rows[1:])
    equal((main[1], main[6:9], work[1], work[6:9]), ("main", ["1", "0", "3"], "work", ["2", "3", "0"]))
    assert float(work[9]) >= 8 > float(main[9])


run_tests(globals())
scratch.cleanup()
