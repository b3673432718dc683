"""Lets test_ctypes load the C functions that it calls, which lie in one of CPython's extension modules."""
import ctypes
import glob
import os
import subprocess
import sys
import types

# The extension names these for its own start-up and one CPython-only case, and the loader insists that they exist.
NAMES_OF_THE_C_API = "char _Py_NoneStruct, PyModuleDef_Init, PyArg_ParseTuple, PyList_Append;"


def provide():
    """The tests use nothing of the module but the name of its file. This leaves a file in the current folder."""
    names = os.path.abspath("names.so")
    subprocess.run(["g++", "-x", "c", "-shared", "-fPIC", "-o", names, "-"], input=NAMES_OF_THE_C_API.encode(),
                   env={"PATH": os.environ["PATH"]}, check=True)
    ctypes.CDLL(names, ctypes.RTLD_GLOBAL)
    module = sys.modules["_ctypes_test"] = types.ModuleType("_ctypes_test")
    module.__file__, = glob.glob(os.path.join(os.path.dirname(os.__file__), "lib-dynload", "_ctypes_test.*-gnu.so"))
