"""Shows Skerry's bytecode, in place of the library's module, which reads CPython's.

The tables of `opcode` describe CPython's instructions. `get_instructions` uses those for the few whose meaning is the
same, which is enough to find the names that code uses, and its calls. The others keep Skerry's names, so that a tool
which would interpret them stops at once.
"""
import sys
from collections import namedtuple
from opcode import (EXTENDED_ARG, HAVE_ARGUMENT, cmp_op, hascompare, hasconst, hasfree, hasjabs, hasjrel, haslocal,
                    hasname, hasnargs, opmap, opname)
from types import CodeType, FunctionType, MethodType, TracebackType

# `inspect` imports this module, and should not wait for `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator, NoReturn, TextIO

__all__ = ["Bytecode", "Instruction", "code_info", "dis", "disassemble", "disco", "distb", "findlabels",
           "findlinestarts", "get_instructions", "show_code", "EXTENDED_ARG", "HAVE_ARGUMENT", "cmp_op", "hascompare",
           "hasconst", "hasfree", "hasjabs", "hasjrel", "haslocal", "hasname", "hasnargs", "opmap", "opname"]

# The name of each bit of co_flags, from the lowest.
_FLAGS = "OPTIMIZED NEWLOCALS VARARGS VARKEYWORDS NESTED GENERATOR NOFREE COROUTINE ITERABLE_COROUTINE ASYNC_GENERATOR"
COMPILER_FLAG_NAMES = {1 << bit: name for bit, name in enumerate(_FLAGS.split())}

# f_lasti, tb_lasti and co_lines() count this much for each instruction.
_OFFSET_STEP = 2
_DEFINITIONS = (FunctionType, MethodType, CodeType, classmethod, staticmethod, type)
_CODE_ATTRIBUTES = ("__code__", "gi_code", "ag_code", "cr_code")

# What CPython calls the instructions that refer to a name or a constant, or enter or leave a frame.
_COUNTERPARTS = {
    "load_constant": "LOAD_CONST", "load_global": "LOAD_GLOBAL", "store_global": "STORE_GLOBAL",
    "delete_global": "DELETE_GLOBAL", "load_name": "LOAD_NAME", "store_name": "STORE_NAME",
    "delete_name": "DELETE_NAME", "get_attribute": "LOAD_ATTR", "get_method": "LOAD_METHOD",
    "set_attribute": "STORE_ATTR", "delete_attribute": "DELETE_ATTR", "load_cell": "LOAD_DEREF",
    "store_cell": "STORE_DEREF", "import_name": "IMPORT_NAME", "import_from": "IMPORT_FROM",
    "import_star": "IMPORT_STAR", "return_value": "RETURN_VALUE", "yield": "YIELD_VALUE", "call": "CALL",
    "call_method": "CALL", "call_keywords": "CALL", "call_unpacked": "CALL_FUNCTION_EX"}
_UNKNOWN_TO_CPYTHON = 255
# These take a name as a constant, which is loaded so many instructions earlier.
_DISTANCE_TO_NAME = {"delete_global": 1, "delete_name": 1, "delete_attribute": 1, "import_from": 1, "import_name": 3}

Positions = namedtuple("Positions", "lineno end_lineno col_offset end_col_offset", defaults=(None, None, None, None))
Instruction = namedtuple("Instruction", "opname opcode arg argval argrepr offset starts_line is_jump_target positions",
                         defaults=(None,))


def _refuse(what: str) -> "NoReturn":
    raise NotImplementedError(f"{what} needs CPython's bytecode, and Skerry has its own, which dis.dis() shows")


def _compile(source: str) -> "Any":
    try:
        return compile(source, "<dis>", "eval", dont_inherit=True)
    except SyntaxError:
        pass  # it may be statements; if not, their error is the one to show, with no other chained to it
    return compile(source, "<dis>", "exec", dont_inherit=True)


def _unwrap(subject: "Any") -> "Any":
    """The code of a method, function, generator, coroutine or source text. Anything else is given back."""
    subject = getattr(subject, "__func__", subject)
    for attribute in _CODE_ATTRIBUTES:
        if hasattr(subject, attribute):
            return getattr(subject, attribute)
    return _compile(subject) if isinstance(subject, str) else subject


def _code_of(subject: object) -> CodeType:
    code = _unwrap(subject)
    if not isinstance(code, CodeType):
        raise TypeError(f"don't know how to disassemble {type(code).__name__} objects")
    return code


def _listing(code: CodeType, offset: int = -1) -> str:
    # Only now, so that `inspect` can be imported where a sandbox leaves this module out.
    import _disassembler
    lines = _disassembler.listing(code, offset // _OFFSET_STEP).splitlines(keepends=True)
    # There is a line for each instruction. dill finds the globals that a function needs by reading CPython's form.
    for number, instruction in enumerate(_instructions_of(code)):
        if instruction.opname.endswith("_GLOBAL"):
            lines[number] = f"{lines[number].rstrip()}  ; {instruction.opname} ({instruction.argval})\n"
    return "".join(lines)


def _innermost(traceback: TracebackType) -> TracebackType:
    while traceback.tb_next is not None:
        traceback = traceback.tb_next
    return traceback


def _print_nested(code: CodeType, file: "TextIO | None", depth: int | None) -> None:
    disassemble(code, file=file)
    if depth is not None and depth <= 0:
        return
    remaining = None if depth is None else depth - 1
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            print(f"\nDisassembly of {constant!r}:", file=file)
            _print_nested(constant, file, remaining)


def _print_members(owner: object, file: "TextIO | None", depth: int | None) -> None:
    for name, member in sorted(vars(owner).items()):
        if not isinstance(member, _DEFINITIONS):
            continue
        print(f"Disassembly of {name}:", file=file)
        try:
            dis(member, file=file, depth=depth)
        except TypeError as error:
            print("Sorry:", error, file=file)
        print(file=file)


def dis(x: object = None, *, file: "TextIO | None" = None, depth: int | None = None, show_caches: bool = False,
        adaptive: bool = False) -> None:
    """Prints the bytecode of a function, method, class, module, generator, code object or source text.

    Code within it is shown down to `depth` levels. With no argument, shows where the last traceback ended.
    """
    if x is None:
        distb(file=file)
        return
    subject = _unwrap(x)
    if isinstance(subject, (bytes, bytearray)):
        _refuse("disassembling bytes")
    if hasattr(subject, "__dict__"):
        _print_members(subject, file, depth)
    else:
        _print_nested(_code_of(subject), file, depth)


def disassemble(co: CodeType, lasti: int = -1, *, file: "TextIO | None" = None, show_caches: bool = False,
                adaptive: bool = False) -> None:
    """Prints one code object, with an arrow at the offset `lasti`."""
    print(_listing(co, lasti), end="", file=file)


disco = disassemble


def distb(tb: TracebackType | None = None, *, file: "TextIO | None" = None, show_caches: bool = False,
          adaptive: bool = False) -> None:
    """Prints the code of a traceback's frame, or else of the frame in which the last traceback ended."""
    if tb is None:
        last = getattr(sys, "last_traceback", None)
        if last is None:
            raise RuntimeError("no last traceback to disassemble")
        tb = _innermost(last)
    disassemble(tb.tb_frame.f_code, tb.tb_lasti, file=file)


def findlinestarts(code: CodeType) -> "Iterator[tuple[int, int]]":
    """Gives (offset, line) wherever the line changes."""
    previous = None
    for offset, _, line in code.co_lines():
        if line is not None and line != previous:
            yield offset, line
            previous = line


def pretty_flags(flags: int) -> str:
    """Names the bits of co_flags."""
    bits = [1 << place for place in range(flags.bit_length()) if flags >> place & 1]
    return ", ".join(COMPILER_FLAG_NAMES.get(bit, hex(bit)) for bit in bits) or hex(flags)


def code_info(x: object) -> str:
    """Describes a code object: its arguments, flags, constants and names."""
    code = _code_of(x)
    facts = {"Name": code.co_name, "Filename": code.co_filename, "Argument count": code.co_argcount,
             "Positional-only arguments": code.co_posonlyargcount, "Kw-only arguments": code.co_kwonlyargcount,
             "Number of locals": code.co_nlocals, "Registers": code.co_stacksize, "Flags": pretty_flags(code.co_flags)}
    tables = {"Constants": tuple(map(repr, code.co_consts)), "Names": code.co_names, "Variable names": code.co_varnames,
              "Free variables": code.co_freevars, "Cell variables": code.co_cellvars}
    lines = [f"{title + ':':18} {value}" for title, value in facts.items()]
    for title, entries in tables.items():
        if entries:
            lines.append(f"{title}:")
            lines.extend(f"{index:4}: {entry}" for index, entry in enumerate(entries))
    return "\n".join(lines)


def show_code(co: object, *, file: "TextIO | None" = None) -> None:
    """Prints what code_info() gives."""
    print(code_info(co), file=file)


def get_instructions(x: object, *, first_line: int | None = None, show_caches: bool = False,
                     adaptive: bool = False) -> "Iterator[Instruction]":
    """Gives the instructions of a function, method, generator, code object or source text."""
    code = _code_of(x)
    if first_line is not None:
        code = code.replace(co_firstlineno=first_line)
    return _with_caches(code) if show_caches else _instructions_of(code)


def _with_caches(code: CodeType) -> "Iterator[Instruction]":
    """Gives one for every offset, so that the list of them can be indexed by half of `f_lasti`."""
    by_offset = {instruction.offset: instruction for instruction in _instructions_of(code)}
    for index, position in enumerate(code.co_positions()):
        offset = index * _OFFSET_STEP
        cache = Instruction("CACHE", opmap["CACHE"], 0, 0, "", offset, None, False, Positions(*position))
        yield by_offset.get(offset, cache)


def _instructions_of(code: CodeType) -> "Iterator[Instruction]":
    import _disassembler
    entries = _disassembler.instructions(code)
    targets = {subject for _, _, _, subject, jumps in entries if jumps}
    line_starts = dict(findlinestarts(code))
    positions = list(code.co_positions())
    for number, (index, name, place, subject, jumps) in enumerate(entries):
        if name in _DISTANCE_TO_NAME:
            subject = entries[number - _DISTANCE_TO_NAME[name]][3]
        if jumps:
            subject *= _OFFSET_STEP
            shown = f"to {subject}"
        elif name in _COUNTERPARTS and name != "load_constant":
            shown = subject if isinstance(subject, str) else ""
        else:
            shown = "" if place is None else repr(subject)
        name = _COUNTERPARTS.get(name, name)
        offset = index * _OFFSET_STEP
        yield Instruction(name, opmap.get(name, _UNKNOWN_TO_CPYTHON), place, subject, shown, offset,
                          line_starts.get(offset), index in targets, Positions(*positions[index]))


def findlabels(code: bytes) -> "NoReturn":
    _refuse("dis.findlabels()")


def stack_effect(opcode: int, oparg: int | None = None, /, *, jump: bool | None = None) -> "NoReturn":
    _refuse("dis.stack_effect()")


def _find_store_names(code: CodeType) -> "Iterator[str]":
    """For `modulefinder`, like the next."""
    return (found.argval for found in _instructions_of(code) if found.opname in ("STORE_NAME", "STORE_GLOBAL"))


def _find_imports(code: CodeType) -> "Iterator[tuple[str, int, tuple[str, ...] | None]]":
    instructions = list(_instructions_of(code))
    for number, instruction in enumerate(instructions):
        if instruction.opname == "IMPORT_NAME":
            name, from_list, level = (argument.argval for argument in instructions[number - 3:number])
            yield name, level, from_list


class Bytecode:
    """The bytecode of a function, method, generator, code object or source text."""

    def __init__(self, x: object, *, first_line: int | None = None, current_offset: int | None = None,
                 show_caches: bool = False, adaptive: bool = False) -> None:
        self.codeobj = _code_of(x)
        self.first_line = self.codeobj.co_firstlineno if first_line is None else first_line
        self.current_offset = current_offset
        self.show_caches = show_caches
        self._subject = x

    @classmethod
    def from_traceback(cls, tb: TracebackType, *, show_caches: bool = False, adaptive: bool = False) -> "Bytecode":
        last = _innermost(tb)
        return cls(last.tb_frame.f_code, current_offset=last.tb_lasti, show_caches=show_caches)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._subject!r})"

    def __iter__(self) -> "Iterator[Instruction]":
        return get_instructions(self.codeobj, first_line=self.first_line, show_caches=self.show_caches)

    def info(self) -> str:
        return code_info(self.codeobj)

    def dis(self) -> str:
        moved = self.codeobj.replace(co_firstlineno=self.first_line)
        return _listing(moved, -1 if self.current_offset is None else self.current_offset)


def main() -> None:
    import argparse
    parser = argparse.ArgumentParser(prog="dis", description="Shows the bytecode that Skerry makes of a Python file.")
    parser.add_argument("infile", nargs="?", default="-", type=argparse.FileType("rb"), help="by default, the input")
    with parser.parse_args().infile as file:
        source = file.read()
    dis(compile(source, file.name, "exec", dont_inherit=True))


if __name__ == "__main__":
    main()
