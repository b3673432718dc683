"""The prompt, on a terminal."""
import os
import pty
import signal
import subprocess
import tempfile

from checks import equal, run_tests
from launch import SKERRY


class Session:
    def __init__(self, home):
        self.terminal, other_end = pty.openpty()
        self.child = subprocess.Popen([SKERRY, "-q"], stdin=other_end, stdout=other_end, stderr=other_end,
                                      env=os.environ | {"HOME": home, "TERM": "dumb"})
        os.close(other_end)
        self.seen = b""

    def expect(self, text):
        while text not in self.seen:
            self.seen += os.read(self.terminal, 4096)
        self.seen = self.seen[self.seen.index(text) + len(text):]

    def enter(self, keys, answer, prompt=b">>> "):
        self.expect(prompt)
        os.write(self.terminal, keys)
        self.expect(answer)

    def end(self):
        self.enter(b"raise SystemExit(7)\n", b"")
        equal(self.child.wait(), 7)
        os.close(self.terminal)


def test_editing_history_and_interrupts():
    with tempfile.TemporaryDirectory() as home:
        session = Session(home)
        session.enter(b"6 * 7\x0110\n", b"742")  # Ctrl-A goes to the start of the line
        session.enter("if len('é') == 1:\n".encode(), b"")
        session.enter(b"\tprint('in', 'side')\n", b"", b"... ")
        session.enter(b"\n", b"in side", b"... ")
        session.enter(b"half", b"half")
        session.child.send_signal(signal.SIGINT)
        session.expect(b"KeyboardInterrupt")
        session.enter(b"111 * 3\n", b"333")
        session.end()
        session = Session(home)
        session.enter(b"\x10\x10\n", b"333")  # Ctrl-P goes back through the history
        session.end()


run_tests(globals())
