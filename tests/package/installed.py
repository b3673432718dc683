"""Installs the build, moves the tree, and uses it as a host's author would."""
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from checks import equal, run_tests
from launch import ROOT, SKERRY

STRICT = ["-Wall", "-Wextra", "-Werror"]


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def flags_for(package):
    environment = os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    return shlex.split(run("pkg-config", "--cflags", "--libs", package, env=environment))


def check_files_of_host(command, tree):
    """It uses both of the tree's libraries, no other Python files, and is not its own sys.executable."""
    executable, *files = run(*command, env={}).splitlines()
    equal(executable, f"{tree}/bin/skerry")
    equal({Path(file).relative_to(tree / "share/skerry").parts[0] for file in files}, {"own", "lib"})


def test_the_program_uses_only_its_own_tree():
    code = "import json, csp, sys; print(*csp.pmap(str, sys.path), json.__file__)"
    paths = run(prefix / "bin/skerry", "-I", "-c", code)
    equal([path.startswith(f"{prefix}/share/skerry/") for path in paths.split()], [True] * 3)
    assert (prefix / "share/skerry/lib/python3.11/LICENSE.txt").stat().st_size > 1000
    links = [path for path in prefix.glob("share/**/*") if path.is_symlink()]
    equal([link for link in links if prefix not in link.resolve().parents], [])


def test_only_skerry_is_exported():
    own = re.compile(r"((typeinfo( name)?|vtable) for )?skerry::")
    in_c = set(re.findall(r"^\w[^(\n]* (skerry_\w+)\(", (prefix / "include/skerry/skerry.h").read_text(), re.MULTILINE))
    for library, table in [("libskerry.so", "--dynamic"), ("libskerry.a", "--extern-only")]:
        symbols = run("nm", "-C", table, "--defined-only", "--format=just-symbols", libraries / library).splitlines()
        equal({name for name in symbols if not own.match(name)}, in_c)
        equal([name for name in symbols if name.startswith("skerry::py::")], [])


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
    run("g++", "-std=c++20", *STRICT, folder / "manual.cpp", "-o", folder / "manual", *flags_for("skerry"))
    equal(run(folder / "manual", env={"LD_LIBRARY_PATH": str(libraries)}), "hello from Python\n")


def test_the_c_manual_compiles_through_pkg_config_and_runs():
    """As above. It fails if the flags choose a standard of C++."""
    blocks = re.findall(r"```c\n(.*?)```", (ROOT / "docs/c-api.md").read_text(), re.DOTALL)
    declarations = [block for block in blocks if block.startswith(("#include", "static"))]
    statements = [block for block in blocks if block not in declarations]
    (folder / "manual.c").write_text("".join([*declarations, "int main(void) {\n", *statements, "}\n"]))
    run("gcc", "-std=c99", "-pedantic", *STRICT, folder / "manual.c", "-o", folder / "c_manual", *flags_for("skerry"))
    equal(run(folder / "c_manual", env={"LD_LIBRARY_PATH": str(libraries)}), "hello from Python\n")


def test_lua_uses_the_library_through_its_ffi():
    lines = run("luajit", ROOT / "examples/hosts/lua_host.lua", prefix / "include/skerry/skerry.h",
                libraries / "libskerry.so").splitlines()
    equal(lines[2:4], ["1229 primes below 10000", "counts: 25 168 1229"])
    assert lines[4].startswith("failure: TypeError: ")


def test_each_host_finds_its_python_files():
    built = folder / "c_hosts"
    run("cmake", "-S", ROOT / "tests/package/c_hosts", "-B", built, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", built)
    check_files_of_host([built / "shared_host"], prefix)
    check_files_of_host([built / "static_host"], prefix)
    shipped = (built / "bundle").rename(folder / "shipped café")
    check_files_of_host([shipped / "bundled_host"], shipped)
    check_files_of_host([built / "static_host", shipped / "share/skerry/lib/python3.11"], shipped)

    needed = re.findall(r"NEEDED +lib([a-z+]+)", run("objdump", "-p", built / "static_host"))
    assert "skerry" not in needed
    # Or mimalloc would replace the host's malloc and new.
    assert needed.index("mimalloc") > max(needed.index("c"), needed.index("stdc++"))


def test_the_static_library_suits_another_compiler():
    assert ".gnu.lto_" not in run("objdump", "-h", libraries / "libskerry.a")
    source = ROOT / "tests/package/early_host.cpp"
    compiler = shutil.which("clang++") or "g++"
    run(compiler, "-std=c++20", *STRICT, source, "-o", folder / "early", *flags_for("skerry-static"))
    equal(run(folder / "early", env={}), "42 ZeroDivisionError\n")


def test_each_unsupported_type_is_one_error():
    mistakes = {
        'module.def("f", [](int*) {});': ("int*", "Specialize skerry::Convert"),
        'module.def("f", []() -> void* { return nullptr; });': ("void*", "Specialize skerry::Convert"),
        'module.def("f", [](std::span<Alone>) {});': ("span<Alone>", "Specialize skerry::Convert"),
        'module.def("f", [](std::vector<long*>) {});': ("long int*", "Specialize skerry::Convert"),
        'module.def("f", [](double&) {});': ("double&", "would not see a change"),
        'module.def("f", [](auto) {});': ("lambda(auto", "cannot tell this callable's parameters"),
        'module.type<Alone>("Alone").init<int, int>();': ("Alone", "no constructor with the parameters"),
        'python.call("f", Alone());': ("Alone", "cannot be copied"),
    }
    source = ["#include <skerry/skerry.hpp>", "struct Alone { Alone(); Alone(const Alone&) = delete; };",
              "void bind(skerry::Module& module, skerry::Interpreter& python) {", *mistakes, "}"]
    compiled = subprocess.run(["g++", "-std=c++20", "-fsyntax-only", f"-I{prefix}/include", "-xc++", "-"],
                              input="\n".join(source), capture_output=True, text=True)
    # Each report ends with its error, and the lines before that name the type.
    reports = re.findall(r"(?s).*? error: [^\n]*", compiled.stderr)
    assert len(reports) == len(mistakes), compiled.stderr
    for name, advice in mistakes.values():
        assert any(name in report and advice in report for report in reports), (name, compiled.stderr)


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch).resolve()
    run("cmake", "--install", Path(SKERRY).parent, "--prefix", folder / "first")
    prefix = (folder / "first").rename(folder / "moved")
    libraries = next(prefix.glob("**/libskerry.so")).parent
    run_tests(globals())
