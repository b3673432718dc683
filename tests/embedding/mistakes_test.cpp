// No mistake of a host crashes or hangs it.
#include <fstream>

#include "fixture.hpp"

namespace {

using Catch::StartsWith;
using Callback = std::function<void()>;

template <class Handle>
Handle moved_from(Handle handle) {
    const Handle taker = std::move(handle);
    return handle;  // NOLINT(bugprone-use-after-move): that is the mistake
}

struct Point {
    explicit Point(int own_x) : x(own_x) {}
    int x;
};

struct Sulky {
    // NOLINTNEXTLINE(bugprone-exception-escape): that is the mistake
    ~Sulky() noexcept(false) {
        if (++destroyed > 0) throw std::runtime_error("as the test intends");
    }
    static inline int destroyed = 0;
};

}  // namespace

TEST_CASE("null and empty values arrive as None") {
    const char* const no_text = nullptr;
    const Interpreter python = importing(Module("host").def("text", [=] { return no_text; }));
    CHECK(python.eval<bool>("host.text() is None"));
    for (const Value& value : {Value(no_text), Value(nullptr), Value(Callback()), Value(std::shared_ptr<Point>()),
                               moved_from(Value(Point(1)))})
        CHECK(python.call<std::string>("repr", value) == "None");
}

TEST_CASE("a null name is refused") {
    const char* const no_text = nullptr;
    const Interpreter python = Runtime().create();
    const auto object = python.eval<Object>("[]");
    for (const Callback& action : std::vector<Callback>{[&] { python.exec(no_text); }, [&] { python.eval(no_text); },
                                                        [&] { python.call(no_text); }, [&] { python.set(no_text, 1); },
                                                        [&] { python.spawn(no_text); }, [&] { object.get(no_text); },
                                                        [&] { Channel<int>(1, no_text).close(); }})
        CHECK(failure_of(action) == "ValueError: expected text, not a null pointer");
}

TEST_CASE("calling an empty host function is an error") {
    Module host("host");
    host.def("empty", Callback()).def("null", static_cast<void (*)()>(nullptr));
    host.type<Point>("Point").init<int>().method("null", static_cast<int (Point::*)() const>(nullptr));
    const Interpreter python = importing(host);
    for (const char* code : {"host.empty()", "host.null()", "host.Point(1).null()"})
        CHECK_THAT(failure_in(python, code), StartsWith("RuntimeError: the host gave an empty function"));
}

TEST_CASE("empty handles are refused, also on their way out of a host function") {
    const auto channel = moved_from(Channel<int>(1));
    Module host("host");
    host.def("object", [] { return Object(); }).def("channel", [&] { return std::vector{channel}; });
    const Interpreter python = importing(host);
    python.exec(R"(
def refuses(function):
    try:
        function()
    except ValueError:
        return True
assert refuses(host.object) and refuses(host.channel))");
    for (const Callback& action :
         std::vector<Callback>{[&] { channel.send(1); }, [&] { channel.recv(); }, [&] { channel.close(); },
                               [&] { Channel<>(1).send(channel); }, [&] { python.set("name", channel); },
                               [] { Object().call(); }, [] { moved_from(Value(Point(1))).as<Point>(); }})
        CHECK_THAT(failure_of(action), StartsWith("ValueError"));
}

TEST_CASE("a BigInt is rounded to a double once") {
    // Just above the midpoint of 2^192 and the next double.
    const skerry::Value number = Runtime().create().eval<skerry::Value>("2**192 + 2**139 + 1");
    CHECK(number.as<double>() == 0x1.0000000000001p192);
}

TEST_CASE("a BigInt may have no words, or zeros in front") {
    const Channel<> channel(1);
    channel.send(skerry::BigInt{});
    CHECK(channel.recv()->as<int>() == 0);
    channel.send(skerry::BigInt{true, {5, 0}});
    CHECK(channel.recv()->as<int>() == -5);
    CHECK(Runtime().create().call<std::string>("repr", skerry::BigInt{true, {}}) == "0");
}

TEST_CASE("only what can be called becomes a callback") {
    Module host("host");
    host.def("subscribe", [](const Callback&) {});
    host.def("is_given", [](const std::optional<Callback>& callback) { return callback.has_value(); });
    const Interpreter python = importing(host);
    python.exec("host.subscribe(int); assert host.is_given(print) and not host.is_given(None)");
    CHECK(failure_in(python, "host.subscribe(42)") ==
          "TypeError: subscribe() argument 1: expected a callable, not int");
    CHECK_THAT(failure_in(python, "host.subscribe(None)"), StartsWith("TypeError"));
    CHECK_THAT(failure_of([&] { python.eval<std::vector<Callback>>("[int, 'text']"); }), StartsWith("TypeError"));
}

TEST_CASE("an operator that cannot take the other operand leaves it to Python") {
    Module host("host");
    host.type<Point>("Point")
        .init<int>()
        .method("__eq__", [](Point& self, const Point& other) { return self.x == other.x; })
        .method("__lt__", [](Point& self, const Point& other) { return self.x < other.x; })
        .method("__add__", [](Point& self, int other) { return self.x + other; })
        .method("__sub__", [](Point&, int) -> int { throw skerry::Error("TypeError", "its own"); })
        .method("add", [](Point& self, int other) { return self.x + other; });
    const Interpreter python = importing(host);
    python.exec(R"(
class Other:
    def __radd__(self, left): return "reflected"
point, cycle = host.Point(1), []
cycle.append(cycle)
assert point == host.Point(1) and point != "one" and point not in [None, 1, cycle]
assert point + 1 == 2 and point + Other() == "reflected")");
    CHECK_THAT(failure_in(python, "point < 1"), Contains("'<' not supported"));
    CHECK(failure_in(python, "point - 1") == "TypeError: its own");
    CHECK_THAT(failure_in(python, "point.add('')"), Contains("expected an int"));
}

TEST_CASE("a select of nothing needs a timeout") {
    CHECK_THAT(failure_of([] { skerry::select({}); }), StartsWith("ValueError"));
    CHECK(!skerry::select({}, 1ms));
}

TEST_CASE("a destructor may throw") {
    Module host("host");
    host.type<Sulky>("Sulky").init<>();
    importing(host).exec("host.Sulky()");
    CHECK(Sulky::destroyed == 1);
}

TEST_CASE("an interpreter may be destroyed from inside") {
    const std::string way_out = GENERATE("host.leave", "host.leave_slowly", "host.leave_through_another", "print");
    const std::string start = GENERATE("work()", "csp.go(work).join()", "threading.Thread(target=work).start()");
    INFO(way_out << " in " << start);
    // The callbacks outlive this scope, since the interpreter ends on its own threads.
    const auto python = std::make_shared<std::optional<Interpreter>>();
    const Channel<bool> left(1);
    const auto leave = [python, left] {
        python->reset();
        left.send(true);
    };
    Module host("host");
    host.def("leave", leave).def("leave_slowly", leave, skerry::release_gil);
    host.def("leave_through_another",
             [leave] { Runtime().create().eval<Object>("lambda f: f()").call(Callback(leave)); });
    {
        const Runtime runtime;
        runtime.add(host);
        *python = runtime.create({.on_stdout = [leave](std::string_view) { leave(); }});
    }
    const std::string code = "import csp, host, threading\ndef work():\n " + way_out + "()\n while True: pass\n" +
                             start + "\nthreading.Event().wait()";
    CHECK_THROWS_AS((*python)->exec(code), skerry::Stopped);
    CHECK(left.recv());
    CHECK(!python->has_value());
}

TEST_CASE("an output callback that causes output comes to an end") {
    std::optional<Interpreter> python;
    python = Runtime().create({.on_stdout = [&](std::string_view) { python->exec("print()"); }});
    CHECK_THAT(failure_in(*python, "import csp; csp.go(print).join()"), StartsWith("OSError"));
}

TEST_CASE("a module loader that keeps importing comes to an end") {
    std::optional<Interpreter> python;
    const auto loader = [&](std::string_view name) -> std::optional<std::string> {
        if (name.starts_with("endless")) python->exec("import " + std::string(name) + "_");
        return std::nullopt;
    };
    python = Runtime().create({.module_loader = loader});
    CHECK_THAT(failure_in(*python, "import endless"), StartsWith("RecursionError"));
}

TEST_CASE("a host's Error may name any type") {
    const Interpreter python =
        importing(Module("host").def("fail", [](const std::string& type) { throw skerry::Error(type, "text"); }));
    for (const std::string& name : python.eval<std::vector<std::string>>("dir(__import__('builtins'))")) {
        INFO(name);
        CHECK_THROWS_AS(python.call("host.fail", name), skerry::Error);
    }
    CHECK(failure_in(python, "host.fail('ExceptionGroup')") == "RuntimeError: ExceptionGroup: text");
}

TEST_CASE("the stream for a trace may throw") {
    std::ofstream unopened;
    unopened.exceptions(std::ios::badbit);
    CHECK_THROWS(Runtime({.trace = true}).write_trace(unopened, skerry::TraceFormat::json));
}

TEST_CASE("odd options work, or are refused") {
    const Runtime runtime;
    const auto longest = std::chrono::nanoseconds::max();
    CHECK(runtime.create({.time_limit = longest, .argv = {}, .switch_interval = longest}).eval<int>("1 + 1") == 2);
    CHECK_THAT(failure_of([&] { runtime.create({.memory_limit = 1}).exec("[0] * 10**6"); }), StartsWith("MemoryError"));
    CHECK(runtime.create({.argv = {}}).run({.source = skerry::Program::Source::command}) == 0);
}
