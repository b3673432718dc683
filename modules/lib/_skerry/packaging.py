"""What pip, setuptools and wheel need of Skerry. Each step runs just before the module that it is listed under.

Run as a program, this is the C compiler that `sysconfig` names.
"""
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, NoReturn

NO_EXTENSIONS = "needs a C extension, which Skerry cannot load"


def prepare(name: str) -> None:
    STEPS[name]()


def prefer_distutils_of_setuptools() -> None:
    """Runs the .pth file that start-up has put off. Under pip it would do nothing."""
    if "pip" in sys.modules or "_distutils_hack" in sys.modules or not getattr(sys, "_site_prefixes"):
        return
    site: "Any" = __import__("site")
    from _skerry.startup import DEFERRED_FILE
    for folder in [*site.getsitepackages(), site.getusersitepackages()]:
        if folder in sys.path:
            site.addpackage(folder, DEFERRED_FILE, set())


def stand_in_for(name: str, missing: ImportError, function: str) -> "ModuleType":
    """A module with one function, which raises the error that its import did."""
    def refuse(*arguments: object, **keywords: object) -> "NoReturn":
        raise missing

    module = type(sys)(name)
    setattr(module, function, refuse)
    return module


def import_users_of_xml() -> None:
    """The tools import these two and never call them, so they should work in a build that has no `pyexpat`."""
    parser = "xml.parsers.expat"
    try:
        __import__(parser)
    except ImportError as missing:
        sys.modules[parser] = stand_in_for(parser, missing, "ParserCreate")
        try:
            __import__("plistlib")
            __import__("xmlrpc.client")
        finally:
            del sys.modules[parser]


def skip_reading_of_macos_libraries() -> None:
    """`wheel` imports `ctypes` for that alone."""
    name = "wheel.macosx_libfile"
    try:
        __import__("ctypes")
    except ImportError as missing:
        sys.modules[name] = stand_in_for(name, missing, "calculate_macosx_platform_tag")


def skip_compiling() -> None:
    """`import` compiles from the source, so what pip would write is of no use. It takes a failure in its stride."""
    compileall: "Any" = __import__("compileall")
    compileall.compile_file = lambda *arguments, **options: False


def explain_refused_wheels() -> None:
    """pip says only that a wheel is not supported, or that nothing matches."""
    exceptions: "Any" = __import__("pip._internal.exceptions", fromlist=["*"])
    wheels: "Any" = __import__("pip._internal.models.wheel", fromlist=["*"])
    is_supported = wheels.Wheel.supported
    binary_projects = set()

    def supported(wheel: "Any", tags: object) -> "Any":
        if any(tag.abi != "none" for tag in wheel.file_tags):
            binary_projects.add(normalized(wheel.name))
        return is_supported(wheel, tags)

    def describe(error: Exception) -> str:
        text = Exception.__str__(error)
        project = project_named_in(text)
        return f"{text} ({project} {NO_EXTENSIONS})" if project in binary_projects else text

    wheels.Wheel.supported = supported
    exceptions.UnsupportedWheel.__str__ = describe
    exceptions.DistributionNotFound.__str__ = describe


def normalized(project: str) -> str:
    return project.lower().replace("_", "-").replace(".", "-")


def project_named_in(message: str) -> str:
    import re
    found = re.match(r"No matching distribution found for ([\w.-]+)|([\w.]+)-\S+\.whl ", message)
    return normalized(found[1] or found[2]) if found else ""


def refuse_to_compile() -> "NoReturn":
    sources = [os.path.basename(word) for word in sys.argv[1:] if word.endswith((".c", ".cc", ".cpp", ".cxx"))]
    sys.exit(f"skerry: not building {' '.join(sources) or 'a library'}: this package {NO_EXTENSIONS}")


# As in eval/vm/loading/environment.cpp.
STEPS = {
    "distutils": prefer_distutils_of_setuptools,
    "pip._internal.cli.main_parser": import_users_of_xml,
    "pip._internal.index.package_finder": explain_refused_wheels,
    "pip._internal.operations.install.wheel": skip_compiling,
    "pkg_resources": import_users_of_xml,
    "wheel.macosx_libfile": skip_reading_of_macos_libraries,
}

if __name__ == "__main__":
    refuse_to_compile()
