"""The prompt and `readline`, on a terminal."""
import os
import pty
import select
import signal
import subprocess
import tempfile
import textwrap
from pathlib import Path

from checks import equal, run_tests
from launch import SKERRY, program

PATIENCE = 200


class Session:
    def __init__(self, home, *arguments, **variables):
        self.terminal, other_end = pty.openpty()
        inherited = {name: value for name, value in os.environ.items() if name not in ("INPUTRC", "PYTHONSTARTUP")}
        self.child = subprocess.Popen([SKERRY, "-q", *arguments], stdin=other_end, stdout=other_end, stderr=other_end,
                                      env=inherited | {"HOME": home, "TERM": "dumb"} | variables)
        os.close(other_end)
        self.seen = b""

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.terminal], [], [], PATIENCE)[0], f"no {text!r} in {self.seen!r}"
            self.seen += os.read(self.terminal, 4096)
        self.seen = self.seen[self.seen.index(text) + len(text):]

    def enter(self, keys, answer, prompt=b">>> "):
        self.expect(prompt)
        os.write(self.terminal, keys)
        self.expect(answer)

    def end(self):
        self.enter(b"raise SystemExit(7)\n", b"")
        self.wait(7)

    def wait(self, status):
        equal(self.child.wait(PATIENCE), status)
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
        session.enter(b"\x12106\n", b"742")  # Ctrl-R searches it
        session.end()
        equal(os.listdir(home), [".skerry_history"])
        equal(Path(home, ".skerry_history").stat().st_mode & 0o777, 0o600)


def test_history_in_the_form_of_libedit_is_kept():
    with tempfile.TemporaryDirectory() as home:
        history = Path(home, ".skerry_history")
        history.write_text("_HiStOrY_V2_\nlen('é\\134n')\\040*\\040111\n")
        session = Session(home)
        session.enter(b"\x10\n", b"222")
        session.end()
        equal(history.read_text(), "len('é\\n') * 111\nraise SystemExit(7)\n")


def test_completion_and_startup_file():
    with tempfile.TemporaryDirectory() as home:
        Path(home, "start.py").write_text("première = 'abc'\n")
        session = Session(home, PYTHONSTARTUP=f"{home}/start.py")
        session.enter(b"prem\t.upp\t\n", b"'ABC'")
        session.enter(b"str.rs\t", b"str.rstrip(")  # several match, so they are listed
        session.expect(b"str.rs")
        os.write(session.terminal, b"p\t'a b')\n")
        session.expect(b"['a', 'b']")
        session.end()


def test_the_prompt_ends_when_its_input_is_closed():
    with tempfile.TemporaryDirectory() as home:
        session = Session(home)
        session.enter(b"import os; os.close(0)\n", b"")
        session.wait(0)


def test_vi_mode():
    with tempfile.TemporaryDirectory() as home:
        Path(home, ".inputrc").write_text("set editing-mode vi\n")
        session = Session(home)
        session.enter(b"1 + 2\x1b0i44\n", b"443")
        session.end()


def test_input_uses_readline():
    source = textwrap.dedent(r"""
        import csp, readline
        readline.parse_and_bind("tab: complete")
        readline.parse_and_bind("bind -s ^T 'macro'")
        readline.set_completer(lambda word, state: [word + "ple"][state])
        readline.set_startup_hook(lambda: readline.insert_text("one\ttwo "))
        csp.go(print, "a task ran")
        print(ascii(input("above\n\1\33[1m\2first: \1\33[0m\2")))
        readline.set_startup_hook()
        print(ascii(input("second: ")), readline.get_current_history_length())
        try:
            input("third: ")
        except EOFError:
            raise SystemExit(3)
    """)
    with tempfile.TemporaryDirectory() as home:
        Path(home, ".inputrc").write_text('$if Bash\n"\\C-g": "wrong"\n$else\n"\\C-g": "M-é^"\n$endif\n')
        session = Session(home, "-c", source)
        session.enter(b"ap\t\n", rb"'one\ttwo apple'", b"a task ran")
        session.enter(b"\x14\x07\n", rb"'macroM-\xe9^' 2", b"second: ")
        session.enter(b"\x04", b"", b"third: ")
        session.wait(3)


def test_readline_leaves_pipes_alone():
    done = program("import readline; print(input('? '), readline.get_current_history_length())", input="a\tb\n")
    equal(done.stdout, "? a\tb 0\n")


run_tests(globals())
