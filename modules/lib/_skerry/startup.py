"""The part of `site`'s work that runs code. It is imported only where a .pth file or a customising module has some."""
import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# It matters only to `import distutils`, and would make every import take the slow way: see packaging.py.
DEFERRED_FILE = "distutils-precedence.pth"

_site: "Any" = site


def run(folders: list[str], entries: list[str], has_program_folder: bool) -> list[str]:
    """Adds the site folders again, now with their import lines. Gives the .pth files that installed import hooks."""
    program_folder = [sys.path.pop(0)] if has_program_folder else []
    added = set(entries)
    sys.path[:] = [entry for entry in sys.path if entry not in added]
    known = _site.removeduppaths()
    hook_files = []
    for folder in folders:
        if folder not in known:
            known.add(folder)
            sys.path.append(folder)
        for name in sorted(os.listdir(folder)):
            if not name.endswith(".pth") or name == DEFERRED_FILE:
                continue
            before = added_hooks()
            _site.addpackage(folder, name, known)
            if added_hooks() != before:
                hook_files.append(os.path.join(folder, name))
    _site.execsitecustomize()
    if _site.ENABLE_USER_SITE:
        _site.execusercustomize()
    sys.path[:0] = program_folder
    return hook_files


def added_hooks() -> list[object]:
    """Asks `sys` for neither list, which would attach importlib."""
    adapter = sys.modules.get("_skerry.adapt_importlib")
    if adapter is None:
        return []
    finders, path_hooks = adapter._standard
    return [hook for hook in sys.meta_path + sys.path_hooks if hook not in finders + path_hooks]


def repeat(files: list[str]) -> None:
    """In another interpreter, whose sys.path is complete already."""
    path = sys.path.copy()
    for file in files:
        _site.addpackage(*os.path.split(file), None)
    sys.path[:] = path
    vars(sys).get("path_importer_cache", {}).clear()
