"""Line editing, history and completion. Once it is imported, input() uses it at a terminal.

It takes GNU Readline's syntax for keys, and keeps history files in its form.
"""
# Programs look for the name of libedit in the text above, to learn that they cannot use that syntax. Here they can.
import _thread
import operator
import os
import re
import sys

import _line_editor
from _skerry import key_bindings as _key_bindings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    _Path = str | bytes | os.PathLike[str] | None

# The version of GNU Readline whose interface this follows.
_READLINE_VERSION = _READLINE_RUNTIME_VERSION = 0x0802
_READLINE_LIBRARY_VERSION = "8.2"

_EDITLINE_HEADING = "_HiStOrY_V2_"
_MOST_INCLUDES = 10
_QUOTE_NEXT_KEY = "\x16"


class _State:
    def __init__(self) -> None:
        self.history: list[str] = []
        self.adds_to_history = True
        self.lines_in_memory = -1  # these two limits are negative for none
        self.lines_in_file = -1

        self.hooks: dict[str, Callable[..., Any] | None] = {}
        self.delimiters = " \t\n`~!@#$%^&*()-=+[{]}\\|;:'\",<>/?"
        self.word_start = self.word_end = 0
        self.completion_type = 0

        self.mode = "emacs"
        self.binds_keys = True  # false within the part of an inputrc file that is for another keymap
        self.bindings = [_key_bindings.translate(line) for line in _key_bindings.USUAL_KEYS]
        self.init_file: _Path = None

        # The editor is made, and given the bindings, only when a line is read. Importing must not touch the terminal.
        self.editor: _line_editor.Editor | None = None
        self.bindings_applied = 0
        self.lock = _thread.allocate_lock()
        self.reader: int | None = None  # the thread that holds the lock
        self.is_editing = False
        self.line = ""  # while none is being edited: what the hooks have inserted, or else the last that was read


_state = _State()


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"argument must be str, not {type(value).__name__}")
    return value


# History.

def add_history(string: str, /) -> None:
    """Adds a line to the end of the history."""
    _state.history.append(_text(string))
    if 0 <= _state.lines_in_memory < len(_state.history):
        del _state.history[:len(_state.history) - _state.lines_in_memory]


def clear_history() -> None:
    """Forgets every line of the history."""
    _state.history.clear()


def get_current_history_length() -> int:
    """The number of lines in the history."""
    return len(_state.history)


def get_history_item(index: int, /) -> str | None:
    """A line of the history, counting from 1, or None if there is no such line."""
    return _state.history[index - 1] if 1 <= operator.index(index) <= len(_state.history) else None


def _checked_position(position: int) -> int:
    if operator.index(position) < 0:
        raise ValueError("History index cannot be negative")
    if position >= len(_state.history):
        raise ValueError(f"No history item at position {position}")
    return position


def remove_history_item(pos: int, /) -> None:
    """Takes a line out of the history, counting from 0."""
    del _state.history[_checked_position(pos)]


def replace_history_item(pos: int, line: str, /) -> None:
    """Changes a line of the history, counting from 0."""
    _state.history[_checked_position(pos)] = _text(line)


def set_auto_history(enabled: bool, /) -> None:
    """Says whether the lines that input() reads join the history."""
    _state.adds_to_history = bool(enabled)


def get_history_length() -> int:
    """The most lines that a history file is left with. It is negative if there is no limit."""
    return _state.lines_in_file


def set_history_length(length: int, /) -> None:
    """Limits the lines that a history file is left with. A negative length lifts the limit."""
    _state.lines_in_file = operator.index(length)


def _history_path(filename: "_Path") -> str:
    return os.path.expanduser("~/.history") if filename is None else os.fsdecode(filename)


def _read_lines(path: "str | bytes | os.PathLike[str]") -> list[str]:
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return [line.removesuffix("\n") for line in file]


def _read_history(path: str) -> list[str]:
    lines = [line for line in _read_lines(path) if line]
    if lines[:1] != [_EDITLINE_HEADING]:
        return lines
    return [re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), line) for line in lines[1:]]


def _write_lines(path: str, lines: list[str], flags: int) -> None:
    """A history may hold secrets, so a new file is for its owner alone."""
    data = "".join(line + "\n" for line in lines).encode("utf-8", "surrogateescape")
    with open(os.open(path, os.O_WRONLY | flags, 0o600), "wb") as file:
        file.write(data)


def _last(count: int, lines: list[str]) -> list[str]:
    return lines if count < 0 else lines[max(len(lines) - count, 0):]


def read_history_file(filename: "_Path" = None, /) -> None:
    """Adds the lines of a file, by default ~/.history, to the history."""
    lines = _state.history + _read_history(_history_path(filename))
    _state.history[:] = _last(_state.lines_in_memory, lines)


def write_history_file(filename: "_Path" = None, /) -> None:
    """Saves the history in a file, by default ~/.history, in place of what that held."""
    _write_lines(_history_path(filename), _last(_state.lines_in_file, _state.history), os.O_CREAT | os.O_TRUNC)


def append_history_file(nelements: int, filename: "_Path" = None, /) -> None:
    """Adds the last lines of the history to a file that exists, by default ~/.history."""
    path = _history_path(filename)
    _write_lines(path, _last(max(nelements, 0), _state.history), os.O_APPEND)
    if _state.lines_in_file < 0:
        return
    lines = _read_history(path)
    if len(lines) > _state.lines_in_file:
        _write_lines(path, _last(_state.lines_in_file, lines), os.O_TRUNC)


# Keys and settings.

def _set_mode(mode: str) -> None:
    """Changing the mode gives the editor a fresh keymap, so the bindings so far are made again."""
    if mode == _state.mode:
        return
    _state.mode = mode
    kept = [words for words in _state.bindings if words not in (["-v"], ["-e"])]
    _state.bindings = [["-v" if mode == "vi" else "-e"], *kept]
    _state.bindings_applied = 0


def _set_variable(name: str, value: str) -> None:
    if name == "editing-mode" and value in ("vi", "emacs"):
        _set_mode(value)
    elif name == "history-size" and re.fullmatch(r"-?[0-9]{1,9}", value):
        _state.lines_in_memory = int(value)
    elif name == "keymap":
        _state.binds_keys = value in (("vi-insert",) if _state.mode == "vi" else ("emacs", "emacs-standard"))


def parse_and_bind(string: str, /) -> None:
    """Acts on one line of an inputrc file, such as "tab: complete". What it does not know, it passes over."""
    words = _text(string).lower().split()
    if not words or words[0].startswith("#"):
        return
    if words[0] == "set" and len(words) >= 3:
        _set_variable(words[1], words[2])
        return
    binding = _key_bindings.translate(string)
    if binding in (["-v"], ["-e"]):
        _set_mode("vi" if binding == ["-v"] else "emacs")
    elif binding and _state.binds_keys:
        _state.bindings.append(binding)


def _holds(condition: str) -> bool:
    terminal = os.environ.get("TERM", "")
    return condition.lower() in ("python", f"mode={_state.mode}", f"term={terminal}", f"term={terminal.split('-')[0]}")


def _read_init_lines(path: "str | bytes | os.PathLike[str]", depth: int) -> None:
    conditions: list[bool] = []
    for line in _read_lines(path):
        directive, _, argument = " ".join(line.split()).partition(" ")
        if directive == "$if":
            conditions.append(_holds(argument))
        elif directive == "$else" and conditions:
            conditions[-1] = not conditions[-1]
        elif directive == "$endif":
            del conditions[-1:]
        elif not all(conditions):
            continue
        elif directive != "$include":
            parse_and_bind(line)
        elif depth < _MOST_INCLUDES and os.path.isfile(included := os.path.expanduser(argument)):
            _read_init_lines(included, depth + 1)


def read_init_file(filename: "_Path" = None, /) -> None:
    """Acts on an inputrc file: by default the last that was read, or else $INPUTRC or ~/.inputrc."""
    path = filename or _state.init_file or os.environ.get("INPUTRC") or os.path.expanduser("~/.inputrc")
    try:
        _read_init_lines(path, 0)
    finally:
        _state.binds_keys = True
    _state.init_file = path


# Hooks.

def _set_hook(name: str, function: "Callable[..., Any] | None") -> None:
    if function is not None and not callable(function):
        raise TypeError(f"set_{name}(func): argument not callable")
    _state.hooks[name] = function


def _call_hook(name: str, *arguments: object) -> object:
    """As in CPython, the failure of a hook does not end the line."""
    function = _state.hooks.get(name)
    try:
        return None if function is None else function(*arguments)
    except Exception:
        return None


def set_startup_hook(function: "Callable[[], object] | None" = None, /) -> None:
    """Has a function called before each prompt. None removes it."""
    _set_hook("startup_hook", function)


def set_pre_input_hook(function: "Callable[[], object] | None" = None, /) -> None:
    """Has a function called just before the keys of each line are read. None removes it."""
    _set_hook("pre_input_hook", function)


def set_completer(function: "Callable[[str, int], str | None] | None" = None, /) -> None:
    """Sets the function that completes a word. It is called with the word and 0, 1, 2... until it gives None."""
    _set_hook("completer", function)


def get_completer() -> "Callable[[str, int], str | None] | None":
    """The function that completes a word, or None."""
    return _state.hooks.get("completer")


def set_completion_display_matches_hook(function: "Callable[[str, list[str], int], object] | None" = None, /) -> None:
    """Has a function show the matches. It gets their common start, their list and the length of the longest."""
    _set_hook("completion_display_matches_hook", function)


# The line.

def get_line_buffer() -> str:
    """The line as it is so far."""
    return _state.editor.current_line()[0] if _state.editor and _state.is_editing else _state.line


def insert_text(string: str, /) -> None:
    """Puts text into the line at the cursor. It is for hooks and completers."""
    if not _state.is_editing:
        _state.line += _text(string)
    elif _state.editor and _state.reader == _thread.get_ident():
        _state.editor.replace(0, _text(string))


def redisplay() -> None:
    """Has nothing to do, since the line is drawn again after each hook and completer."""


# Completion.

def get_begidx() -> int:
    """Where in the line the word that is being completed starts."""
    return _state.word_start


def get_endidx() -> int:
    """Where in the line the word that is being completed ends."""
    return _state.word_end


def get_completion_type() -> int:
    """The code of Tab once a word has been completed, and 0 before."""
    return _state.completion_type


def get_completer_delims() -> str:
    """The characters that separate the words to be completed."""
    return _state.delimiters


def set_completer_delims(string: str, /) -> None:
    """Sets the characters that separate the words to be completed."""
    _state.delimiters = _text(string)


def _matches(word: str) -> list[str]:
    if get_completer() is None:
        import glob
        return sorted(path + "/" * os.path.isdir(path) for path in glob.glob(glob.escape(word) + "*"))
    found: list[str] = []
    while isinstance(match := _call_hook("completer", word, len(found)), str):
        found.append(match)
    return sorted(set(found))


def _show(common_start: str, matches: list[str]) -> None:
    longest = max(map(len, matches))
    if _state.hooks.get("completion_display_matches_hook") is not None:
        _call_hook("completion_display_matches_hook", common_start, matches, longest)
        return
    width = longest + 2
    columns = max((os.get_terminal_size().columns or 80) // width, 1)
    rows = -(-len(matches) // columns)
    print()
    for row in range(rows):
        print("".join(match.ljust(width) for match in matches[row::rows]).rstrip())


def _complete() -> bool:
    """Adds what all the matches share, or if that is nothing, lists them. True if it has listed them."""
    assert _state.editor is not None
    line, cursor = _state.editor.current_line()
    start = cursor
    while start > 0 and line[start - 1] not in _state.delimiters:
        start -= 1
    _state.word_start, _state.word_end, _state.completion_type = start, cursor, ord("\t")
    word = line[start:cursor]
    matches = _matches(word)
    common_start = os.path.commonprefix(matches)
    lists_them = len(matches) > 1 and len(common_start) <= len(word)
    if lists_them:
        _show(common_start, matches)
    elif matches:
        _state.editor.replace(len(word), common_start)
    sys.stdout.flush()
    return lists_them


# Reading.

def _for_editor(prompt: str) -> str:
    """The editor needs the codes of colours marked, all with one character, and drops those that end a prompt."""
    parts = re.split(r"((?:\x01[^\x02]*\x02|\x1b\[[0-9;]*[A-Za-z])+)", prompt)
    if len(parts) > 1 and not parts[-1]:
        parts[-3], parts[-1] = parts[-3][:-1], parts[-3][-1:]
    parts[1::2] = ["\x01" + re.sub("[\x01\x02]", "", codes) + "\x01" for codes in parts[1::2]]
    return "".join(parts).replace("\x01\x01", "")


def _edit(editor: _line_editor.Editor, prompt: str) -> str:
    _state.line = ""
    _call_hook("startup_hook")
    _call_hook("pre_input_hook")
    for words in _state.bindings[_state.bindings_applied:]:
        # libedit has no timeout for a sequence, so one that starts with Escape would take that key from vi.
        takes_escape = any(word.startswith(_key_bindings.spelled(_key_bindings.ESCAPE)) for word in words)
        if _state.mode != "vi" or not takes_escape:
            editor.bind(*words)
    _state.bindings_applied = len(_state.bindings)
    keys = "".join(key if key.isprintable() else _QUOTE_NEXT_KEY + key for key in _state.line)
    # The editor draws its prompt again and again, so it gets only the last line.
    above, ending, last_line = prompt.rpartition("\n")
    print(re.sub("[\x01\x02]", "", above), end=ending, flush=True)
    _state.is_editing = True
    try:
        _state.line = editor.read_line(_for_editor(last_line), keys, _state.history, _complete)
    finally:
        _state.is_editing = False
    if _state.adds_to_history and _state.line and _state.history[-1:] != [_state.line]:
        add_history(_state.line)
    return _state.line


def _editor_for_terminal() -> _line_editor.Editor | None:
    """None if the standard streams lead elsewhere, or the library is not installed."""
    try:
        if sys.stdin.fileno() != 0 or sys.stdout.fileno() != 1 or not os.isatty(0) or not os.isatty(1):
            return None
        _state.editor = _state.editor or _line_editor.Editor()
    except (AttributeError, OSError, ValueError):
        return None
    return _state.editor


def _read_from_terminal(prompt: str) -> str | None:
    """For input(), which reads the line itself if this gives None."""
    editor = _editor_for_terminal()
    if editor is None:
        return None
    if _state.reader == _thread.get_ident():
        raise RuntimeError("can't re-enter readline")
    with _state.lock:
        try:
            _state.reader = _thread.get_ident()
            return _edit(editor, prompt)
        finally:
            _state.reader = None


try:
    read_init_file()
except OSError:
    pass
