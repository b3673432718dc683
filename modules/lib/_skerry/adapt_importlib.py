"""Joins the library's importlib to the native import, which goes on doing the work until a hook is changed."""
import sys
from types import ModuleType
from typing import Any

_bootstrap: Any = None
_external: Any = None
_standard: tuple[list[Any], list[Any]] = ([], [])


def adapt(importlib: Any) -> None:
    global _bootstrap, _external, _standard
    _bootstrap, _external = importlib._bootstrap, importlib._bootstrap_external
    _bootstrap._bootstrap_external = _external
    sys.modules["_frozen_importlib"], sys.modules["_frozen_importlib_external"] = _bootstrap, _external
    sys.meta_path = [_bootstrap.BuiltinImporter, _bootstrap.FrozenImporter, _external.PathFinder]
    sys.path_hooks = [_open_archive, _external.FileFinder.path_hook((_external.SourceFileLoader, [".py"]))]
    sys.path_importer_cache = {}
    _standard = list(sys.meta_path), list(sys.path_hooks)
    for module in list(sys.modules.values()):
        if isinstance(module, ModuleType) and getattr(module, "__name__", "__main__") != "__main__":
            describe(module)


def _open_archive(path: str) -> Any:
    if not _external._path_isfile(path):
        raise ImportError("not an archive", path=path)
    import zipimport
    return zipimport.zipimporter(path)


def describe(module: ModuleType) -> None:
    """Gives a natively imported module its spec and loader."""
    names = vars(module)
    if names.get("__spec__") is not None:
        return
    name, file, folders = module.__name__, names.get("__file__"), names.get("__path__")
    if file is not None:
        spec = _bootstrap.ModuleSpec(name, _external.SourceFileLoader(name, file), origin=file)
        spec.has_location = True
    elif name in sys.builtin_module_names:
        spec = _bootstrap.ModuleSpec(name, _bootstrap.BuiltinImporter, origin="built-in")
    else:
        spec = _bootstrap.ModuleSpec(name, None)
    spec.submodule_search_locations = folders
    names.update(__spec__=spec, __loader__=spec.loader)


def is_customized() -> bool:
    return (sys.meta_path, sys.path_hooks) != _standard


def load(name: str) -> Any:
    return _bootstrap._find_and_load(name, _bootstrap._gcd_import)
