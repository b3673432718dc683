"""The interactive prompt."""
import code
import sys


def interact() -> None:
    banner = "" if sys.flags.quiet or sys.flags.inspect else f"Skerry, Python {sys.version}"
    code.InteractiveConsole(vars(sys.modules["__main__"]), "<stdin>").interact(banner, exitmsg="")
