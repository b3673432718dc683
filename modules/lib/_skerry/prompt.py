"""The interactive prompt."""
import code
import os
import sys
from contextlib import suppress
from types import CodeType

HISTORY_FILE = "~/.skerry_history"
HISTORY_LENGTH = 1000


class Terminal:
    """Reads with completion and history. Each line is saved at once, so that none is lost if the process is killed."""

    def __init__(self) -> None:
        import readline
        import rlcompleter  # noqa: F401 (importing it sets the completer)
        self.history_file = os.path.expanduser(HISTORY_FILE)
        readline.parse_and_bind("tab: complete")
        readline.set_history_length(HISTORY_LENGTH)
        with suppress(OSError):
            with suppress(FileNotFoundError):
                readline.read_history_file(self.history_file)
            # So that there is a file to add to, and in the plain form.
            readline.write_history_file(self.history_file)

    def read(self, prompt: str) -> str:
        import readline
        previous = readline.get_history_item(readline.get_current_history_length())
        line = input(prompt)
        is_new = line != previous and line == readline.get_history_item(readline.get_current_history_length())
        if is_new:
            with suppress(OSError):
                readline.append_history_file(1, self.history_file)
        return line


class Console(code.InteractiveConsole):
    def __init__(self) -> None:
        self.names = vars(sys.modules["__main__"])
        super().__init__(self.names, "<stdin>")
        self.terminal = Terminal() if os.isatty(0) and os.isatty(1) else None

    def raw_input(self, prompt: str = "") -> str:
        sys.stdout.flush()
        try:
            if self.terminal is not None:
                return self.terminal.read(str(prompt))
            print(prompt, end="", file=sys.stderr, flush=True)
            return input()
        except OSError as error:  # the input has been closed, or the terminal has hung up
            raise EOFError from error

    def runcode(self, statement: CodeType) -> None:
        """Leaves its own frame out of a traceback, whichever hook prints that."""
        try:
            exec(statement, self.names)
        except SystemExit:
            raise
        except BaseException as error:
            frames = error.__traceback__.tb_next if error.__traceback__ else None
            sys.last_type, sys.last_value, sys.last_traceback = type(error), error.with_traceback(frames), frames
            sys.excepthook(type(error), error, frames)

    def run_startup_file(self) -> None:
        path = os.environ.get("PYTHONSTARTUP")
        has_run_program = sys.argv[:1] not in ([""], ["-"])
        if not path or sys.flags.ignore_environment or has_run_program:
            return
        try:
            with open(path, "rb") as file:
                statements = compile(file.read(), path, "exec")
        except OSError as error:
            print(f"Could not open PYTHONSTARTUP: {error}", file=sys.stderr)
        except (SyntaxError, ValueError):
            self.showsyntaxerror(path)
        else:
            self.runcode(statements)

    def run_hook(self) -> None:
        """The hook that `site` sets would only do the work of Terminal again, on CPython's history file."""
        hook = getattr(sys, "__interactivehook__", None)
        if hook is None or getattr(hook, "__module__", None) == "site":
            return
        try:
            hook()
        except Exception:
            self.showtraceback()


def interact() -> None:
    console = Console()
    if not sys.flags.quiet and not sys.flags.inspect:
        console.write(f'Skerry, Python {sys.version}\nType help(x) to read about x, such as str or "csp".\n')
    console.run_startup_file()
    console.run_hook()
    console.interact(banner="", exitmsg="")
