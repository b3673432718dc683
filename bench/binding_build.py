"""Prints the milliseconds of CPU time that it takes to compile a file which binds 100 methods."""
import itertools
import resource
import subprocess
import sys
from pathlib import Path

CLASSES = 10
METHODS = 10  # of each class
TYPES = ["int", "double", "bool", "const std::string&", "const std::vector<int>&"]
RESULTS = ["void", "int", "double", "std::string"]
# The start of the file and of its function, a class's binding, the word for a method, and the headers' folder.
DIALECTS = {
    "skerry": ("#include <skerry/skerry.hpp>", "void bind(skerry::Module& module) {",
               'module.type<{0}>("{0}").init<>()', "method", Path(__file__).parent.parent / "runtime/include"),
    "pybind11": ("#include <pybind11/pybind11.h>\n#include <pybind11/stl.h>", "void bind(pybind11::module_& module) {",
                 'pybind11::class_<{0}>(module, "{0}").def(pybind11::init<>())', "def",
                 Path("/usr/include/python3.11")),
}


def source_for(library: str) -> str:
    """No two methods have the same signature, so none shares another's templates."""
    includes, opening, class_binding, method_word, _ = DIALECTS[library]
    signatures = itertools.product(TYPES, TYPES, RESULTS)
    classes, bindings = [], []
    for number in range(CLASSES):
        name = f"Class{number}"
        classes.append(f"struct {name} {{")
        bindings.append(class_binding.format(name))
        for method, (first, second, result) in enumerate(itertools.islice(signatures, METHODS)):
            classes.append(f"{result} method{method}({first}, {second});")
            bindings.append(f'.{method_word}("method{method}", &{name}::method{method})')
        classes.append("};")
        bindings.append(";")
    return "\n".join([includes, *classes, opening, *bindings, "}"])


def main() -> None:
    library, level = sys.argv[1:]
    command = ["g++", "-std=c++20", level, f"-I{DIALECTS[library][-1]}", "-c", "-xc++", "-", "-o", "/dev/null"]
    subprocess.run(command, input=source_for(library), text=True, check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(1000 * (usage.ru_utime + usage.ru_stime))


if __name__ == "__main__":
    main()
