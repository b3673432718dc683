"""Drives a headless Chromium as a user would, with real mouse and key events. It needs no network: the DevTools
protocol goes over a pair of pipes."""
import base64
import json
import os
import select
import subprocess
import tempfile
from pathlib import Path

PATIENCE = 200  # seconds
FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]


class Browser:
    def __init__(self, width=1300, height=1000):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # It reads descriptor 3 and writes descriptor 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", *FLAGS,
             f"--user-data-dir={self.profile.name}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        self.call("Page.enable")
        self.call("Runtime.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.stdin.close()  # at which it quits
        self.process.wait(PATIENCE)
        self.process.stdout.close()
        self.profile.cleanup()

    def read(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the browser does not answer"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "the browser has quit"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        assert message.get("method") != "Runtime.exceptionThrown", message
        self.events.append(message.get("method"))
        return message

    def call(self, method, **parameters):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self.read()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=Path(path).as_uri())
        while "Page.loadEventFired" not in self.events:
            self.read()

    def value(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def until(self, condition):
        self.value(f"""new Promise(done => (function look() {{
            ({condition}) ? done() : requestAnimationFrame(look) }})())""")

    def text(self, selector):
        """What the element shows: nothing if it is hidden."""
        return self.value(f"""(found => found.checkVisibility() ? found.innerText : "")(
            document.querySelector({json.dumps(selector)}))""")

    def mouse(self, kind, place, **details):
        self.call("Input.dispatchMouseEvent", type=kind, x=place[0], y=place[1], **details)
        self.value("new Promise(requestAnimationFrame)")  # by which the page has seen it

    def point(self, place):
        self.mouse("mouseMoved", place)

    def scroll(self, place, amount):
        self.mouse("mouseWheel", place, deltaX=0, deltaY=amount)

    def drag(self, start, end):
        self.point(start)
        self.mouse("mousePressed", start, button="left", clickCount=1)
        self.mouse("mouseMoved", end, button="left", buttons=1)
        self.mouse("mouseReleased", end, button="left", clickCount=1)

    def click(self, place):
        self.drag(place, place)

    def click_on(self, selector):
        self.click(self.value(f"""(found => {{
            found.scrollIntoView({{block: "nearest"}});
            const box = found.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})(document.querySelector({json.dumps(selector)}))"""))

    def press(self, key):
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def choose_file(self, selector, path):
        found = self.call("Runtime.evaluate", expression=f"document.querySelector({json.dumps(selector)})")
        self.call("DOM.setFileInputFiles", files=[str(path)], objectId=found["result"]["objectId"])

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
