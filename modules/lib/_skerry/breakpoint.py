"""sys.breakpointhook's choice of debugger."""
import importlib
import os
import sys
import warnings
from typing import Any


def find_hook() -> Any:
    """What PYTHONBREAKPOINT names, or None."""
    name = None if sys.flags.ignore_environment else os.environ.get("PYTHONBREAKPOINT")
    if name == "0":
        return None
    module, dot, function = (name or "pdb.set_trace").rpartition(".")
    try:
        return getattr(importlib.import_module(module if dot else "builtins"), function)
    except (ImportError, AttributeError, ValueError, TypeError):
        warnings.warn(f'Ignoring unimportable $PYTHONBREAKPOINT: "{name}"', RuntimeWarning, 2)
        return None
