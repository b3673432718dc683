"""What `sysconfig` reads about the build."""
import os
import sys


def _refusing_tool(role: str) -> str:
    """A command that says why an extension is not built. Packages whose extensions are optional then do without."""
    program = getattr(sys, "_base_executable").replace("'", "'\"'\"'")
    return f"'{program}' -I -m _skerry.packaging {role}"


_library: str = getattr(sys, "_stdlib_dir")
_abi = "skerry-311"

build_time_vars: dict[str, object] = {
    "ABIFLAGS": "",
    "AR": "ar",
    "ARFLAGS": "rcs",
    "BINDIR": os.path.dirname(getattr(sys, "_base_executable")),
    "BINLIBDEST": _library,
    "CC": _refusing_tool("cc"),
    "CCSHARED": "",
    "CFLAGS": "",
    "CXX": _refusing_tool("c++"),
    "EXE": "",
    "EXT_SUFFIX": f".{_abi}-{os.uname().machine}-linux-gnu.so",
    "HAVE_VFORK": 1,
    "LDCXXSHARED": _refusing_tool("ld"),
    "LDFLAGS": "",
    "LDSHARED": _refusing_tool("ld"),
    "LDVERSION": "3.11",
    "LIBDEST": _library,
    "LIBDIR": os.path.dirname(_library),
    "MACHDEP": "linux",
    "PY_BUILTIN_HASHLIB_HASHES": "sha512,blake2",
    "Py_DEBUG": 0,
    "Py_ENABLE_SHARED": 0,
    "SHLIB_SUFFIX": ".so",
    "SIZEOF_LONG": 8,
    "SIZEOF_SIZE_T": 8,
    "SIZEOF_VOID_P": 8,
    "SOABI": _abi,
    "TZPATH": "/usr/share/zoneinfo",
    "VERSION": "3.11",
    "WHEEL_PKG_DIR": "/usr/share/python-wheels",
    "WITH_DOC_STRINGS": 0,
}
