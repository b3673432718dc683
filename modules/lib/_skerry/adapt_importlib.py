"""Joins the library's importlib to the native import, which goes on doing the work until a hook is changed.

Each of the two finds every module that the other does, and they take turns on a module by the same lock. Only built-in
modules are imported here: another thread may be halfway through any other, and waiting for importlib.
"""
import _imp
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, ModuleType
    from typing import Any

_native: "Any" = _imp
_bootstrap: "Any" = None
_external: "Any" = None
_file_loader: "Any" = None
_standard: "tuple[list[Any], list[Any]]" = ([], [])
_ABSENT: "Any" = object()


def adapt(importlib: "Any") -> None:
    global _bootstrap, _external, _file_loader, _standard
    _bootstrap = importlib._bootstrap
    _external = importlib._bootstrap_external
    _bootstrap._bootstrap_external = _external
    _bootstrap._find_and_load = _find_and_load
    _search_again_with_inherited_hooks()
    _load_the_library_natively(_external.SourceFileLoader)
    if _native._is_sandboxed():
        _file_loader = _make_sandbox_loader()
        hooks: "list[Any]" = [SandboxFinder]
    else:
        _file_loader = _external.SourceFileLoader
        loaders = (_file_loader, [".py"]), (_external.SourcelessFileLoader, [".pyc"])
        hooks = [_open_archive, _external.FileFinder.path_hook(*loaders)]
    finders: "list[Any]" = [_bootstrap.BuiltinImporter, _bootstrap.FrozenImporter, HostImporter, _external.PathFinder]
    sys.meta_path = finders
    sys.path_hooks = hooks
    sys.path_importer_cache = {}
    _standard = list(sys.meta_path), list(sys.path_hooks)
    sys.modules["_frozen_importlib"] = _bootstrap
    sys.modules["_frozen_importlib_external"] = _external


def _find_and_load(name: str, import_parent: "Any") -> "Any":
    def find_or_load() -> "Any":
        module = sys.modules.get(name, _ABSENT)
        if module is _ABSENT:
            return _bootstrap._find_and_load_unlocked(name, import_parent)
        if module is None:
            raise ModuleNotFoundError(f"import of {name} halted; None in sys.modules", name=name)
        return module

    return _native._call_as_importer(name, find_or_load)


def _search_again_with_inherited_hooks() -> None:
    """A spawned interpreter gets the import hooks of .pth files only once it has failed to find a module."""
    find_spec = _bootstrap._find_spec

    def _find_spec(name: str, path: "Any", target: "Any" = None) -> "Any":
        spec = find_spec(name, path, target)
        if spec is None and _native._install_inherited_hooks():
            return find_spec(name, path, target)
        return spec

    _bootstrap._find_spec = _find_spec


def _load_the_library_natively(loader: "Any") -> None:
    """Its files then get their shared code, their adapters and their rule for cancelling, as from the statement."""
    inherited_get_code = loader.get_code
    inherited_exec_module = loader.exec_module

    def get_code(self: "Any", fullname: str) -> "Any":
        is_unchanged = type(self) is loader and not vars(self).keys() - {"name", "path"}
        if is_unchanged and _is_in_library(self.path):
            return _native._code_of_file(self.get_filename(fullname))
        return inherited_get_code(self, fullname)

    def exec_module(self: "Any", module: "ModuleType") -> None:
        inherited_exec_module(self, module)
        if _is_in_library(getattr(self, "path", None)) and isinstance(module, type(sys)):
            _native._adapt(self.name, module)

    loader.get_code = get_code
    loader.exec_module = exec_module


def _is_in_library(path: object) -> bool:
    return isinstance(path, str) and _native._is_library_file(path)


def _open_archive(path: str) -> "Any":
    """The path may name a folder within the archive."""
    archive = path
    while archive and not _external._path_isfile(archive) and not _external._path_isdir(archive):
        archive = archive.rpartition("/")[0]
    if not _external._path_isfile(archive):
        raise ImportError("not an archive", path=path)
    return _native._call_as_importer("zipimport", _load_zipimport).zipimporter(path)


def _load_zipimport() -> "Any":
    """A search for it would come to the archive again."""
    file = f"{getattr(sys, '_stdlib_dir')}/zipimport.py"
    return sys.modules.get("zipimport") or _bootstrap._load_unlocked(_spec_of_file("zipimport", file))


class HostImporter:
    """Finds and loads what a host supplies: its modules of C++ functions, and the source from its `module_loader`."""

    def __init__(self, name: str, found: "ModuleType | bytes") -> None:
        self.name = name
        self.found = found

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> "Any":
        found = _native._find_in_host(name)
        if found is None:
            return None
        return _bootstrap.ModuleSpec(name, cls(name, found), origin="host", is_package=isinstance(found, bytes))

    def create_module(self, spec: object) -> None:
        """An ordinary module will do."""

    def exec_module(self, module: "ModuleType") -> None:
        names = vars(module)
        if isinstance(self.found, bytes):
            exec(compile(self.found, f"<{self.name}>", "exec", dont_inherit=True), names)
            return
        for key, value in vars(self.found).items():
            if key not in ("__package__", "__loader__", "__spec__"):
                names[key] = value


class SandboxFinder:
    """Stands in for FileFinder, which would need the calls on files that a sandbox refuses."""

    def __init__(self, path: str) -> None:
        self.path = path

    def find_spec(self, name: str, target: object = None) -> "Any":
        file, folders = _native._locate(self.path, name.rpartition(".")[2])
        if file is None and not folders:
            return None
        spec = _bootstrap.ModuleSpec(name, None) if file is None else _spec_of_file(name, file)
        spec.submodule_search_locations = folders or None
        return spec

    def iter_modules(self, prefix: str = "") -> "Iterator[tuple[str, bool]]":
        for leaf in sorted(set(_native._modules_in(self.path))):
            folders = _native._locate(self.path, leaf)[1]
            yield prefix + leaf, bool(folders)


def _make_sandbox_loader() -> type:
    class SandboxLoader(_external.SourceFileLoader):  # type: ignore[misc]
        def get_data(self, path: str) -> "Any":
            return _native._read_source(path)

        def get_code(self, fullname: str) -> "CodeType":
            code: CodeType = _native._code_of_file(self.get_filename(fullname))
            return code

    return SandboxLoader


def _spec_of_file(name: str, file: str) -> "Any":
    spec = _bootstrap.ModuleSpec(name, _file_loader(name, file), origin=file)
    spec.has_location = True
    return spec


def describe_all() -> None:
    for module in sys.modules.copy().values():
        if isinstance(module, type(sys)) and getattr(module, "__name__", "__main__") != "__main__":
            describe(module)
    _give_main_its_loader()


def _give_main_its_loader() -> None:
    """It has no spec unless runpy has given it one."""
    names = getattr(sys.modules.get("__main__"), "__dict__", {})
    if names.get("__loader__", _ABSENT) is None:
        is_script = "__cached__" in names and "__file__" in names
        names["__loader__"] = _file_loader("__main__", names["__file__"]) if is_script else _bootstrap.BuiltinImporter


def describe(module: "ModuleType") -> None:
    """Gives a natively imported module its spec and loader."""
    names = vars(module)
    if names.get("__spec__") is not None:
        return
    name = module.__name__
    file = names.get("__file__")
    if file is not None:
        spec = _spec_of_file(name, file)
    elif name in sys.builtin_module_names:
        spec = _bootstrap.ModuleSpec(name, _bootstrap.BuiltinImporter, origin="built-in")
    else:
        spec = _bootstrap.ModuleSpec(name, None)
    spec.submodule_search_locations = names.get("__path__")
    names.update(__spec__=spec, __loader__=spec.loader)


def is_customized() -> bool:
    return (sys.meta_path, sys.path_hooks) != _standard


def load(name: str) -> "Any":
    return _bootstrap._find_and_load(name, _bootstrap._gcd_import)
