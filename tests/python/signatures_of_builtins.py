"""inspect.signature of native classes, functions and methods."""
import _queue
import hashlib
import inspect
import io
import itertools
import os
import sys
import time
import types
import zlib

from checks import equal, raises


class Items(list):
    pass


for subject, expected in [
    (float, "(x=0, /)"),
    (complex, "(real=0, imag=0)"),
    (object, "()"),
    (Items, "(iterable=(), /)"),
    (time.struct_time, "(iterable=(), /)"),
    (enumerate, "(iterable, start=0)"),
    (property, "(fget=None, fset=None, fdel=None, doc=None)"),
    (itertools.accumulate, "(iterable, func=None, *, initial=None)"),
    (io.StringIO, "(initial_value='', newline='\\n')"),
    (_queue.SimpleQueue, "()"),
    (types.ModuleType, "(name, doc=None)"),
    (types.FunctionType, "(code, globals, name=None, argdefs=None, closure=None)"),
    (print, "(*args, sep=' ', end='\\n', file=None, flush=False)"),
    (hashlib.md5, "(string=b'', *, usedforsecurity=True)"),
    (zlib.decompressobj, "(wbits=15, zdict=b'')"),
    (os.fchmod, "(fd, mode)"),
    (str.center, "(self, width, fillchar=' ', /)"),
    (b"".center, "(width, fillchar=b' ', /)"),
    (int.__pow__, "(self, value, mod=None, /)"),
    (list.__init__, "(self, /, *args, **kwargs)"),
    (list.__new__, "(*args, **kwargs)"),
]:
    equal(str(inspect.signature(subject)), expected)

for subject in int, dict, range, type, Exception:
    with raises(ValueError):
        inspect.signature(subject)

# Whatever offers a signature offers one that can be read.
for module in sys.builtin_module_names:
    if module.startswith(("_test", "_xx", "xx")):
        continue
    for member in list(vars(__import__(module)).values()):
        text = getattr(member, "__text_signature__", None)
        if isinstance(member, type) and text and "<unrepresentable>" not in text:
            inspect.signature(member, follow_wrapped=False)
