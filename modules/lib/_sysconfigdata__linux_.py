"""What `sysconfig` reads about the build."""
build_time_vars: dict[str, object] = {
    "Py_DEBUG": 0,
    "PY_BUILTIN_HASHLIB_HASHES": "sha512,blake2",
    "SIZEOF_VOID_P": 8,
    "TZPATH": "/usr/share/zoneinfo",
    "WITH_DOC_STRINGS": 0,
}
