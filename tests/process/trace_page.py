"""The page that --trace writes, used in a real browser."""
import re
import tempfile
from pathlib import Path

from browser import Browser
from checks import equal, run_tests
from launch import ROOT, program

scratch = tempfile.TemporaryDirectory()
PAGE, JSON = Path(scratch.name, "trace.html"), Path(scratch.name, "trace.json")
NASTY = "</script><img src=x>\"\\\n\ud800é"
KITCHEN = """\
    import csp, time
    def cook(orders, plates):
        for order in orders:
            time.sleep(0.2)
            plates.send(order)
    def guest(plates):
        plates.recv()
    orders = csp.Channel(2, name="orders")
    plates = csp.Channel()
    kitchen = csp.spawn(cook, orders, plates)
    guests = [csp.go(guest, plates) for _ in range(2)]
    time.sleep(0)  # The guests begin to wait before the cook begins, so their waits are longer than a nap.
    with orders:
        orders.send("soup"), orders.send("pie")
    [handle.join() for handle in [*guests, kitchen]]
"""
PLATES = "channel #1 (made at <string>, line 9)"
SERVED = "data.messages.find(message => message.channel.includes('#1'))"


def show(source):
    program(source, "--trace", PAGE)
    browser.open(PAGE)


def on_screen(script):
    """Where a place in the timeline is in the window."""
    return browser.value(f"""(([x, y], box) => [box.left + x, box.top + y - view.scrollTop])(
        {script}, canvas.getBoundingClientRect())""")


def middle_of(span, y):
    return on_screen(f"(span => [xOf((span.start + span.end) / 2), {y} + ROW / 2])({span})")


def tip_at(place):
    browser.point(place)
    return browser.text("#tip")


def table(name):
    return [line.split("\t") for line in browser.text(name).splitlines()]


def hide_messages():
    browser.click_on("#with-arrows")
    equal(browser.value("arrowsInView.length"), 0)


def check_the_first_plate():
    start, end = (on_screen(f"pathOf({SERVED})[{index}]") for index in (0, 1))
    # The gap below a thread's rows has no label, which would lie above the arrow.
    y = on_screen("[0, rows.find(row => row.title === 'interpreter 1: cook').y - GAP / 2]")[1]
    place = [start[0] + (end[0] - start[0]) * (y - start[1]) / (end[1] - start[1]), y]
    heading, sent, received, _ = tip_at(place).splitlines()
    equal(heading, f"message on {PLATES}")
    assert re.fullmatch(r"sent at .* by task cook of interpreter 1: cook, at <string>, line 5", sent), sent
    assert re.fullmatch(r"received at .* task guest \(1\) of interpreter 0: main, at <string>, line 7", received)
    return place


def test_an_arrow_can_be_hovered_and_selected():
    show(KITCHEN)
    place = check_the_first_plate()
    words = browser.text("#tip")
    browser.click(place)
    equal((tip_at([5, 5]), browser.text("#selection")), ("", words))
    browser.press("n")
    assert browser.text("#selection").startswith("message ") and browser.text("#selection") != words
    browser.click_on("#previous")
    equal(browser.text("#selection"), words)
    browser.press("Escape")
    equal(browser.text("#selection"), "")


def test_no_arrow_crosses_a_label():
    browser.open(PAGE)
    pixels = """labelsInView.map(label => pen.getImageData(label.x, label.y + 2 - view.scrollTop, label.width, 11).data
                                         .reduce((hash, byte) => (hash * 31 + byte) | 0))"""
    with_arrows = browser.value(pixels)
    assert browser.value("""labelsInView.some(label => arrowAt(label.x + label.width / 2, label.y + 7) ||
        [...Array(Math.floor(label.width)).keys()].some(x => arrowAt(label.x + x, label.y + 7)))""")
    hide_messages()
    equal(browser.value(pixels), with_arrows)


def test_every_wait_has_its_target_and_line():
    browser.open(PAGE)
    hide_messages()
    longest = "data.tracks.flatMap(track => track.tasks).find(task => task.title === 'guest (1)').longestWait"
    first, _, last = tip_at(middle_of(longest, "span.task.row.y")).splitlines()
    equal((first, last), (f"task guest (1) waits to receive from {PLATES}", "<string>, line 7"))

    blocked = f"{longest}.track.states.filter(span => span.waiters === 3).at(-1)"
    lines = tip_at(middle_of(blocked, "span.track.y")).splitlines()
    equal(sorted(lines[2:]), [f"guest (1) waits to receive from {PLATES}, at <string>, line 7",
                              f"guest (2) waits to receive from {PLATES}, at <string>, line 7",
                              "main waits to join task 'guest', at <string>, line 15"])

    # The guests have long ended.
    waited = {row[1]: row[4] for row in table("#tasks")}
    assert re.fullmatch(r"\d{3}(\.\d+)? ms|[\d.]+ s", waited["guest (1)"]), waited
    assert ["for a timer", "<string>, line 4", "2"] in [row[:3] for row in table("#waits")]
    browser.click_on("#waits tr:nth-child(2)")
    assert f"waits {table('#waits')[1][0]}" in browser.text("#selection")


def test_the_tooltip_follows_the_view():
    browser.open(PAGE)
    hide_messages()
    nap = "data.tracks.at(-1).states.filter(span => span.reason === 'for a timer')[{}]"
    place = middle_of(nap.format(0), "span.track.y")
    first = tip_at(place)
    browser.scroll(place, -400)
    browser.until("shown < total")
    equal((browser.value("Math.round(total / shown)"), browser.text("#tip")), (3, first))
    later = browser.value(f"instant({nap.format(1)}.start)")
    for _ in range(15):
        browser.press("ArrowRight")
        if f"from {later}" in browser.text("#tip"):
            break
    else:
        raise AssertionError(browser.text("#tip"))
    start = browser.value("from")
    browser.drag(place, [place[0] + 100, place[1]])
    assert browser.value("from") < start and browser.text("#selection") == ""


def test_the_buttons():
    browser.open(PAGE)
    views = []
    for button in "zoom-in", "later", "earlier", "zoom-in", "zoom-out", "whole":
        browser.click_on(f"#{button}")
        views.append(browser.value("[from, shown].map(time => Math.round(1000 * time / total))"))
    equal(views, [[250, 500], [350, 500], [250, 500], [375, 250], [250, 500], [0, 1000]])
    count = "rows.filter(row => row.isTask).length"
    equal(browser.value(count), 3)
    browser.click(on_screen("[30, rows.find(row => row.opens?.isOpen).y + 8]"))
    equal(browser.value(count), 0)
    browser.click_on("#with-tasks")
    equal(browser.value(count), len(table("#tasks")) - 1)


def test_carriers_show_which_interpreter_they_ran():
    browser.open(PAGE)
    hide_messages()
    hold = "rows.find(row => row.isCarrier).layers[0].reduce((a, b) => lengthOf(a) > lengthOf(b) ? a : b)"
    browser.value(f"bringIntoView({hold}, 0)")
    lines = tip_at(middle_of(hold, "rows.find(row => row.isCarrier).y")).splitlines()
    equal(lines[0], "interpreter 1: cook, thread cook")
    equal(lines[-1], "on " + browser.value("rows.find(row => row.isCarrier).title"))


def open_json(path):
    browser.open(PAGE)
    browser.choose_file("#file", path)
    browser.until("document.title.includes('.json') || !byId('problem').hidden")


def test_it_opens_json_traces():
    program(KITCHEN, "--trace", JSON)
    open_json(JSON)
    check_the_first_plate()

    earlier = ROOT / "tests/pickles/trace_1.json"
    open_json(earlier)
    spans = "data.tracks.flatMap(track => [...track.states, ...track.runs, ...track.collections])"
    counts = browser.value(f"[data.messages.length, {spans}.length]")
    equal(counts, [earlier.read_text().count(f'"ph":"{phase}"') for phase in "fX"])
    assert "to receive from channel 'orders'" in [row[0] for row in table("#waits")]

    JSON.write_text("{}")
    open_json(JSON)
    equal(browser.text("#problem"), "Cannot open trace.json: Skerry did not write it")


def test_turns_with_the_gil_and_names_that_look_like_markup():
    show(f"""
        import csp, threading
        def spin():
            while csp.stats()["forced_switches"] < 10:
                pass
        csp.spawn(int, name={NASTY!a}).join()
        threads = [threading.Thread(target=spin, name=name) for name in "AB"]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    """)
    hide_messages()
    hold = "data.tracks.find(track => track.name === 'A').states.filter(span => span.isForced).at(-1)"
    words = tip_at(middle_of(hold, "span.track.y"))
    assert re.fullmatch(r"holds the GIL\n.* ms.*\nended by a forced switch\n<string>, line \d+", words), words
    assert "interpreter 1: </script><img src=x>" in browser.text("#summary")
    equal(browser.value("document.images.length"), 0)


def test_full_buffers_are_reported_and_a_million_events_still_show():
    show("""
        import csp
        def chatter():
            channel = csp.Channel()
            csp.go(sum, channel)
            for number in range(300000):
                channel.send(number)
        for handle in csp.spawn(chatter), csp.spawn(chatter):
            handle.join()
    """)
    assert re.match(r"The buffers filled: [1-9]\d+ later events", browser.text("#lost"))
    assert "zoom in" in browser.text("#range")
    browser.value("bringIntoView(data.messages[1000], 0)")
    assert "zoom in" not in browser.text("#range") and browser.value("arrowsInView.length") > 0


with Browser() as browser:
    run_tests(globals())
scratch.cleanup()
