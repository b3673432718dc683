#include "fixture.hpp"

TEST_CASE("importlib finds every module that import does") {
    for (const bool sandbox : {false, true}) {
        INFO("sandbox: " << sandbox);
        const Runtime runtime;
        Module tools("tools");
        tools.def("twice", [](int number) { return 2 * number; });
        runtime.add(tools);
        int version = 7;
        skerry::Options options;
        options.sandbox = sandbox;
        options.module_loader = [&](std::string_view name) -> std::optional<std::string> {
            if (name == "given") return "number = " + std::to_string(version);
            if (name == "given.part") return "from .. import number";
            return std::nullopt;
        };
        const Interpreter python = runtime.create(options);
        python.exec("import importlib, importlib.util, pkgutil, sys\nfrom importlib import import_module, reload");
        python.exec("for name in 'given', 'tools', 'colorsys': assert importlib.util.find_spec(name).name == name");
        CHECK(python.eval<bool>("'given' not in sys.modules and 'tools' not in sys.modules"));
        CHECK(python.eval<bool>("importlib.util.find_spec('absent') is None"));
        CHECK(python.eval<int>("import_module('given.part').number") == 7);
        CHECK(python.eval<int>("reload(import_module('tools')).twice(4)") == 8);
        version = 8;
        CHECK(python.eval<int>("reload(import_module('given')).number") == 8);
        CHECK(python.eval<bool>("reload(import_module('colorsys')).ONE_THIRD == 1 / 3"));
        CHECK(python.eval<bool>(
            "'decoder' in [each.name for each in pkgutil.iter_modules(import_module('json').__path__)]"));
        CHECK(python.eval<bool>("importlib.util.find_spec('concurrent.interpreters') is not None"));
        CHECK(python.eval<bool>("'InterpreterPoolExecutor' in import_module('concurrent.futures').__all__"));
    }
}

TEST_CASE("importlib reads no more in a sandbox than import does") {
    skerry::Options options;
    options.sandbox = true;
    const Interpreter python = Runtime().create(options);
    python.exec("import importlib.util\nspec = importlib.util.find_spec('colorsys')");
    for (const char* path : {"'/elsewhere/module.py'", "spec.origin + 'c'"})
        CHECK(failure_in(python, std::string("spec.loader.get_data(") + path + ")").starts_with("PermissionError"));
}
