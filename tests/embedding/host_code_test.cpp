#include <filesystem>
#include <fstream>

#include "fixture.hpp"

namespace {
struct Account {
    explicit Account(int opening) : balance(opening) {}
    void deposit(int amount) { balance += amount; }
    [[nodiscard]] bool covers(const Account& other) const { return balance >= other.balance; }

    int balance;
    const std::string currency = "EUR";
};
}  // namespace

TEST_CASE("a host function checks its arguments") {
    const Runtime runtime;
    runtime.add(
        Module("host").def("repeat", [](std::string_view text, std::uint8_t times) { return text.size() * times; }));
    const Interpreter python = runtime.create();
    python.exec("from host import repeat");
    CHECK(python.eval<int>("repeat('ab', 3)") == 6);
    CHECK(failure_in(python, "repeat(1, 1)") == "TypeError: repeat() argument 1: expected a str, not int");
    CHECK_THAT(failure_in(python, "repeat('', 300)"), Contains("OverflowError: repeat() argument 2: 300 does not fit"));
    CHECK(failure_in(python, "repeat('')") == "TypeError: repeat() takes 2 arguments (1 given)");
    CHECK(failure_in(python, "repeat('', times=1)") == "TypeError: repeat() takes no keyword arguments");
}

TEST_CASE("a C++ exception becomes a Python one, and a Python one passes through as itself") {
    const Runtime runtime;
    runtime.add(Module("host")
                    .def("at", [](std::size_t index) { return std::vector{1}.at(index); })
                    .def("size", [](const std::string& path) { return std::filesystem::file_size(path); })
                    .def("refuse", [] { throw skerry::Error("KeyError", "k"); })
                    .def("odd", [] { throw 1; })
                    .def("apply", [](const Object& function) { return function.call(); }));
    const Interpreter python = runtime.create();
    python.exec("import host\nclass Mine(Exception): pass\nmine = Mine()\ndef fail(): raise mine");
    CHECK_THAT(failure_in(python, "host.at(1)"), Contains("IndexError"));
    CHECK_THAT(failure_in(python, "host.size('/no/such/file')"), Contains("FileNotFoundError"));
    CHECK(failure_in(python, "host.refuse()") == "KeyError: 'k'");
    CHECK_THAT(failure_in(python, "host.odd()"), Contains("RuntimeError"));
    CHECK(failure_in(python, "try: host.apply(fail)\nexcept Mine as error: assert error is mine") == "nothing");
    CHECK_THAT(failure_in(python, "def again(): host.apply(again)\nimport csp; csp.go(again).join()"),
               Contains("RecursionError"));
}

TEST_CASE("a bound class") {
    const Runtime runtime;
    Module bank("bank");
    bank.type<Account>("Account")
        .init<int>()
        .method("deposit", &Account::deposit)
        .method("covers", &Account::covers)
        .method("__len__", [](const Account& self) { return self.balance; })
        .field("balance", &Account::balance)
        .field("currency", &Account::currency);
    runtime.add(bank);
    const Interpreter python = runtime.create();
    const auto shared = std::make_shared<Account>(5);
    python.set("shared", shared);
    python.exec(
        "import bank\nclass Savings(bank.Account): pass\nshared.deposit(2)\nown = Savings(1)\nown.balance += 1");
    CHECK(shared->balance == 7);
    CHECK(python.get<Account>("own").balance == 2);
    CHECK(python.eval<bool>("shared.covers(own) and len(own) == 2 and own.currency == 'EUR'"));
    CHECK_THAT(failure_in(python, "own.currency = ''"), Contains("AttributeError"));
    CHECK_THAT(failure_in(python, "own.covers(1)"),
               Contains("covers() argument 1: expected (anonymous namespace)::Account, not int"));
    CHECK_THAT(failure_in(python, "Savings.__new__(Savings).deposit(1)"), Contains("TypeError"));
    python.close();
    CHECK(shared.use_count() == 1);
}

TEST_CASE("one module has separate state in each interpreter") {
    const Runtime runtime;
    runtime.add(Module("tally").constant("log", Value::List()).def("add", [](skerry::Local<int> total, int step) {
        *total += step;
        return *total;
    }));
    const Interpreter first = runtime.create();
    const Interpreter second = runtime.create();
    first.exec("import csp, tally; tally.add(5); tally.log.append(1)");
    second.exec("import tally");
    CHECK(first.eval<int>("tally.add(1)") == 6);
    CHECK(second.eval<std::pair<int, int>>("tally.add(1), len(tally.log)") == std::pair(1, 0));
    CHECK(first.eval<int>("csp.spawn(lambda: tally.add(2)).join()") == 2);
}

TEST_CASE("a slow host function lets other tasks run") {
    const Runtime runtime;
    std::promise<void> gate;
    runtime.add(Module("host")
                    .def(
                        "wait", [&] { gate.get_future().wait(); }, skerry::release_gil)
                    .def("open", [&] { gate.set_value(); }));
    CHECK(failure_in(runtime.create(),
                     "import csp, host\nwaiter = csp.go(host.wait)\ncsp.go(host.open).join(); waiter.join()") ==
          "nothing");
}

TEST_CASE("hooks") {
    const std::filesystem::path folder =
        std::filesystem::temp_directory_path() / ("skerry-hooks-" + std::to_string(getpid()));
    std::filesystem::create_directory(folder);
    std::ofstream(folder / "on_disk.py") << "\xef\xbb\xbfwhere = 'disk'\r\n";
    std::string output;
    std::string errors;
    skerry::Options options;
    options.on_stdout = [&](std::string_view text) { output.append(text).append("|"); };
    options.on_stderr = [&](std::string_view text) { errors += text; };
    options.module_loader = [](std::string_view name) -> std::optional<std::string> {
        if (name == "made") return "from . import part";
        return name == "made.part" ? std::optional<std::string>("where = 'host'") : std::nullopt;
    };
    options.search_path = {folder};
    options.switch_interval = 1ms;
    const Interpreter python = Runtime().create(options);
    python.exec(
        "import csp, made, on_disk, sys\nprint(made.part.where, on_disk.where)\n"
        "csp.spawn(print, sys.getswitchinterval()).join()\nsys.stderr.write('oops')");
    CHECK(output == "host disk\n|0.001\n|");
    CHECK(errors == "oops");
    python.exec_file(folder / "on_disk.py");
    CHECK(python.get<std::string>("where") == "disk");
    std::filesystem::remove_all(folder);
    CHECK_THAT(failure_of([&] { python.exec_file(folder / "on_disk.py"); }), Contains("FileNotFoundError"));
}
