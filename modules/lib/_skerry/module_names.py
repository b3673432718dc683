"""sys.stdlib_module_names."""
import os
import sys

NAMES = frozenset(name.removesuffix(".py") for name in [*os.listdir(os.path.dirname(os.__file__)),
                                                        *sys.builtin_module_names]
                  if name.removesuffix(".py").isidentifier() and name not in ("test", "__pycache__"))
