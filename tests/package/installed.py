"""Installs the build, moves the tree, and uses it as a host's author would."""
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from checks import equal, run_tests
from launch import ROOT, SKERRY


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def test_the_program_uses_only_its_own_tree():
    code = "import json, csp, sys; print(*csp.pmap(str, sys.path), json.__file__)"
    paths = run(prefix / "bin/skerry", "-I", "-c", code)
    equal([path.startswith(f"{prefix}/share/skerry/") for path in paths.split()], [True] * 3)
    assert (prefix / "share/skerry/lib/python3.11/LICENSE.txt").stat().st_size > 1000
    links = [path for path in prefix.glob("share/**/*") if path.is_symlink()]
    equal([link for link in links if prefix not in link.resolve().parents], [])


def test_only_skerry_is_exported():
    symbols = run("nm", "-DC", "--defined-only", "--format=just-symbols", next(prefix.glob("**/libskerry.so")))
    own = re.compile(r"((typeinfo( name)?|vtable) for )?skerry::")
    equal([name for name in symbols.splitlines() if not own.match(name)], [])


def test_a_host_builds_through_cmake():
    run("cmake", "-S", ROOT / "examples/hosts", "-B", folder / "hosts", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder / "hosts", "--target", "pipeline_host")
    assert run(folder / "hosts/pipeline_host").startswith("cart 180000 ms")


def test_the_manual_compiles_through_pkg_config_and_runs():
    """Its blocks are declarations or statements, which make one program in that order."""
    blocks = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/embedding.md").read_text(), re.DOTALL)
    declarations = [block for block in blocks if block.startswith(("#include", "struct"))]
    statements = [block for block in blocks if block not in declarations]
    (folder / "manual.cpp").write_text("".join([*declarations, "int main() {\n", *statements, "}\n"]))
    description = next(prefix.glob("**/skerry.pc")).parent
    flags = run("pkg-config", "--cflags", "--libs", "skerry", env=os.environ | {"PKG_CONFIG_PATH": str(description)})
    assert "-std" not in flags
    strict = ["-std=c++20", "-Wall", "-Wextra", "-Werror"]
    run("g++", *strict, folder / "manual.cpp", "-o", folder / "manual", *shlex.split(flags))
    equal(run(folder / "manual", env={"LD_LIBRARY_PATH": str(description.parent)}), "hello from Python\n")


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch).resolve()
    run("cmake", "--install", Path(SKERRY).parent, "--prefix", folder / "first")
    prefix = (folder / "first").rename(folder / "moved")
    run_tests(globals())
