"""The interactive prompt."""
import code
import os
import sys
from types import CodeType

import _line_editor


class Console(code.InteractiveConsole):
    def __init__(self) -> None:
        self.names = vars(sys.modules["__main__"])
        super().__init__(self.names, "<stdin>")
        self.editor = None
        if os.isatty(0) and os.isatty(1):
            try:
                self.editor = _line_editor.Editor(os.path.expanduser("~/.skerry_history"))
            except OSError as error:
                print(error, file=sys.stderr)

    def raw_input(self, prompt: str = "") -> str:
        sys.stdout.flush()
        if self.editor is not None:
            return self.editor.read_line(prompt)
        print(prompt, end="", file=sys.stderr, flush=True)
        return input()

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


def interact() -> None:
    Console().interact("" if sys.flags.quiet or sys.flags.inspect else f"Skerry, Python {sys.version}", exitmsg="")
