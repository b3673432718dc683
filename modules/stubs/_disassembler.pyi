"""Skerry's bytecode as text."""
from types import CodeType

def listing(code: CodeType, current: int, /) -> str: ...
