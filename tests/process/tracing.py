"""--trace and --stats."""
import json
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from checks import equal, run_tests
from launch import program, start

scratch = tempfile.TemporaryDirectory()
JSON, PAGE = Path(scratch.name, "trace.json"), Path(scratch.name, "trace.html")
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


def shown_in_a_browser(script=""):
    PAGE.write_text(PAGE.read_text() + f"<script>{script}; byId('data').remove()</script>")
    return subprocess.run(["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                           "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={scratch.name}/profile",
                           "--dump-dom", PAGE.as_uri()], capture_output=True, text=True, timeout=200).stdout


def test_the_page():
    program(BUSY, "--trace", PAGE)
    page = shown_in_a_browser("""
        const lane = data.tracks.find(track => track.name === "A");
        const fire = (kind, name, details) => canvas.dispatchEvent(new kind(name, details));
        const place = time => ({clientX: canvas.getBoundingClientRect().left + xOf(time),
                                clientY: canvas.getBoundingClientRect().top + lane.y + 5});
        fire(WheelEvent, "wheel", {deltaY: -400, ...place(lane.forced[3])});
        fire(PointerEvent, "pointermove", place(lane.forced[3] - 2e6));
        document.title = `zoom ${Math.round(total / shown)}`""")
    assert "<title>zoom 3</title>" in page and "<td>interpreter 1: &lt;/script&gt;&lt;img src=x&gt;" in page, page
    assert re.search(r">holds the GIL\n.* ms.*\nended by a forced switch\n&lt;string&gt;, line \d+</div>", page), page


def test_full_buffers_are_reported_and_a_million_events_still_show():
    program("""
        import csp
        def chatter():
            channel = csp.Channel()
            csp.go(sum, channel)
            for number in range(300000):
                channel.send(number)
        for handle in csp.spawn(chatter), csp.spawn(chatter):
            handle.join()
    """, "--trace", PAGE)
    page = shown_in_a_browser("zoom(total / 9, 0.1)")
    assert re.search(r'<p id="lost">The buffers filled: [1-9]\d+ later events', page)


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
