#include <thread>

#include "fixture.hpp"

namespace {

constexpr const char* define_shared = "def shared():\n x = ()\n for _ in range(60): x = (x, x)\n return x";
constexpr const char* endless[] = {"shared() == shared()", "hash(shared())", "sum(range(10**15))"};

}  // namespace

TEST_CASE("a time limit ends a native loop, and the interpreter stays usable") {
    skerry::Options options;
    options.time_limit = 300ms;
    const Interpreter python = Runtime().create(options);
    python.exec(define_shared);
    for (const char* code : endless) {
        CHECK(failure_in(python, code) == "Stopped: the call passed its time limit");
        CHECK(python.eval<bool>("(1, (2,)) == tuple([1, (2,)])"));
    }
}

TEST_CASE("a time limit ends a hot loop, compiled or not") {
    for (const bool compiles : {true, false}) {
        skerry::Options options;
        options.time_limit = 300ms;
        options.sandbox = true;
        options.jit = compiles;
        const Interpreter python = Runtime().create(options);
        CHECK(failure_in(python, "n = 0\nwhile True: n = (n + 1) % 7") == "Stopped: the call passed its time limit");
        CHECK(python.eval<bool>("0 <= n < 7"));
    }
}

TEST_CASE("close ends a native loop") {
    for (const char* code : endless) {
        const Interpreter python = Runtime().create();
        const skerry::Channel<int> started(1);
        python.set("started", started);
        python.exec(define_shared);
        std::string failure;
        std::thread caller([&] { failure = failure_in(python, std::string("started.send(0); ") + code); });
        started.recv();
        python.close();
        caller.join();
        CHECK(failure.starts_with("Stopped"));
    }
}
