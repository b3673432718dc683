// A host gets site packages only if it asks for them.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "fixture.hpp"

TEST_CASE("a host may name a virtual environment") {
    namespace fs = std::filesystem;
    const fs::path root = fs::temp_directory_path() / ("skerry-environment-" + std::to_string(getpid()));
    const fs::path packages = root / "lib/python3.11/site-packages";
    fs::create_directories(packages);
    std::ofstream(root / "pyvenv.cfg") << "include-system-site-packages = false\n";
    std::ofstream(packages / "installed.py") << "answer = 42\n";

    skerry::Options options;
    options.executable = root / "bin/python";
    const Interpreter plain = Runtime().create(options);
    plain.exec("import sys; before = sys.path.copy(); import site; assert sys.path == before");
    CHECK_THAT(failure_in(plain, "import installed"), Contains("ModuleNotFoundError"));

    options.site_packages = true;
    const Interpreter asking = Runtime().create(options);
    CHECK(asking.eval<int>("__import__('installed').answer") == 42);
    CHECK(asking.eval<std::string>("__import__('sys').prefix") == root.string());
    fs::remove_all(root);
}
