"""Turns the lines of an inputrc file, which are GNU Readline's, into the arguments of libedit's `bind`."""
import re

COMMANDS = {
    "accept-line": "ed-newline",
    "backward-char": "ed-prev-char",
    "backward-delete-char": "em-delete-prev-char",
    "backward-kill-line": "vi-kill-line-prev",
    "backward-kill-word": "ed-delete-prev-word",
    "backward-word": "ed-prev-word",
    "beginning-of-line": "ed-move-to-beg",
    "capitalize-word": "em-capitol-case",
    "clear-screen": "ed-clear-screen",
    "complete": "rl_complete",
    "delete-char": "ed-delete-next-char",
    "downcase-word": "em-lower-case",
    "end-of-line": "ed-move-to-end",
    "forward-char": "ed-next-char",
    "forward-search-history": "em-inc-search-next",
    "forward-word": "em-next-word",
    "history-search-backward": "ed-search-prev-history",
    "history-search-forward": "ed-search-next-history",
    "kill-line": "ed-kill-line",
    "kill-whole-line": "em-kill-line",
    "kill-word": "em-delete-next-word",
    "menu-complete": "rl_complete",
    "next-history": "ed-next-history",
    "possible-completions": "rl_complete",
    "previous-history": "ed-prev-history",
    "quoted-insert": "ed-quoted-insert",
    "redraw-current-line": "ed-redisplay",
    "reverse-search-history": "em-inc-search-prev",
    "self-insert": "ed-insert",
    "tab-insert": "ed-insert",
    "transpose-chars": "ed-transpose-chars",
    "unix-line-discard": "vi-kill-line-prev",
    "unix-word-rubout": "ed-delete-prev-word",
    "upcase-word": "em-upper-case",
    "yank": "em-yank",
}

# Where libedit's own keys are not those that users of Python are used to.
USUAL_KEYS = [
    "tab: self-insert",
    "Control-r: reverse-search-history",
    "Control-u: unix-line-discard",
    "Control-w: unix-word-rubout",
    r'"\e[3~": delete-char',
    r'"\e[1~": beginning-of-line',
    r'"\e[4~": end-of-line',
    r'"\e[1;5C": forward-word',
    r'"\e[1;5D": backward-word',
]

ESCAPE = "\x1b"
KEY_NAMES = {"del": "\x7f", "rubout": "\x7f", "esc": ESCAPE, "escape": ESCAPE, "lfd": "\n", "newline": "\n",
             "ret": "\r", "return": "\r", "spc": " ", "space": " ", "tab": "\t"}
LETTER_ESCAPES = {"a": "\a", "b": "\b", "d": "\x7f", "e": ESCAPE, "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""


def control(key: str) -> str:
    return "\x7f" if key == "?" else chr(ord(key) & 0x1f)


def unescape(match: "re.Match[str]") -> str:
    code = match[1]
    if code == "M-":
        return ESCAPE
    if code.startswith("C-"):
        return control(code[-1])
    if code[0] in "01234567":
        return chr(int(code, 8))
    if len(code) > 1:
        return chr(int(code[1:], 16))
    return LETTER_ESCAPES.get(code, code)


def unquote(text: str) -> str:
    return re.sub(r"\\(M-|C-\\?.|[0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)", unescape, text[1:-1])


def keys_named(name: str) -> str:
    """From a name such as Meta-Rubout. Empty if there is no such key."""
    *modifiers, base = name.lower().split("-")
    key = KEY_NAMES.get(base, name[-1] if len(base) == 1 else "")
    if key and {"c", "control", "ctrl"} & set(modifiers):
        key = control(key)
    if key and {"m", "meta"} & set(modifiers):
        key = ESCAPE + key
    return key


def spelled(keys: str) -> str:
    """In octal, no character has a meaning of its own to `bind`."""
    return "".join(f"\\{ord(key):03o}" if key.isascii() else key for key in keys)


def translate(line: str) -> list[str]:
    """Takes a line of an editrc file too. Empty for one that binds nothing, or names a command that libedit lacks."""
    if line.split()[:1] == ["bind"]:
        words = re.findall(rf"{QUOTED}|\S+", line)[1:]
        return [word[1:-1] if re.fullmatch(QUOTED, word) else word for word in words]
    match = re.match(rf"\s*({QUOTED}|[^\s:]+)\s*:\s*({QUOTED}|\S+)", line)
    if match is None:
        return []
    name, action = match.groups()
    keys = unquote(name) if re.fullmatch(QUOTED, name) else keys_named(name)
    if not keys:
        return []
    if re.fullmatch(QUOTED, action):
        return ["-s", spelled(keys), spelled(unquote(action))]
    command = COMMANDS.get(action.lower())
    return [spelled(keys), command] if command else []
