"""Skerry's bytecode as text, and as a list."""
from types import CodeType
from typing import Any

def listing(code: CodeType, current: int, /) -> str: ...
def instructions(code: CodeType, /) -> list[tuple[int, str, int | None, Any, bool]]:
    """For each: its index, its name, the place of its subject in a table, that subject, and whether it may jump."""
