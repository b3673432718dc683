#include <numeric>

#include "fixture.hpp"

TEST_CASE("many host threads call one interpreter, and many") {
    const Runtime runtime;
    for (const int count : {1, 3}) {
        std::vector<Interpreter> all;
        for (int index = 0; index < count; ++index) {
            all.push_back(runtime.create());
            all.back().exec(
                "import _thread\nlock, total = _thread.allocate_lock(), 0\n"
                "def add(n):\n global total\n with lock: total += int(n)");
        }
        on_threads(6, [&](int thread) {
            for (int call = 0; call < 3000; ++call) all[(thread + call) % count].call<void>("add", thread);
        });
        int total = 0;
        for (const Interpreter& python : all) total += python.get<int>("total");
        CHECK(total == 3000 * 15);
    }
}

TEST_CASE("a call runs on the calling thread, and its tasks on the interpreter's own") {
    const Interpreter python = Runtime().create();
    python.exec("import csp; from _thread import get_native_id as thread");
    CHECK(python.call<int>("thread") == gettid());
    const int own = python.spawn<int>("thread").get();
    CHECK(own != gettid());
    CHECK(python.eval<int>("csp.go(thread).join()") == own);
    CHECK_THAT(failure_of([&] { python.spawn<int>("int", "x").get(); }), Contains("ValueError"));
}

TEST_CASE("calls nest through the host into another interpreter and back") {
    const Runtime runtime;
    std::vector<Interpreter> pair;
    runtime.add(Module("host").def("hop", [&](int left) { return pair[left % 2].call<int>("descend", left - 1); }));
    for (int index = 0; index < 2; ++index) {
        pair.push_back(runtime.create());
        pair.back().exec("import host\ndef descend(left): return left and left + host.hop(left)");
    }
    std::atomic<int> total = 0;
    on_threads(4, [&](int thread) {
        for (int round = 0; round < 20; ++round) {
            total +=
                thread < 2 ? pair[thread].call<int>("descend", 6) : pair[thread - 2].spawn<int>("descend", 6).get();
        }
    });
    CHECK(total == 4 * 20 * 21);
}

TEST_CASE("a close that races with calls stops them") {
    const Runtime runtime;
    for (int round = 0; round < 50; ++round) {
        const Interpreter python = runtime.create();
        const Channel<int> started(4);
        python.exec(
            "import csp\ndef work(started, kind):\n if kind: started.send(0)\n while kind == 1: pass\n"
            " if kind == 2: csp.Channel().recv()");
        std::vector<std::string> endings(4);
        on_threads(5, [&](int thread) {
            if (thread == 4) {
                started.recv();
                python.close();
                return;
            }
            endings[thread] = failure_of([&] {
                while (true) {
                    if (thread == 3) {
                        python.spawn<void>("work", started, 2).get();
                    } else {
                        python.call<void>("work", started, thread);
                    }
                }
            });
        });
        for (const std::string& ending : endings) REQUIRE_THAT(ending, Contains("Stopped"));
    }
}

TEST_CASE("an interpreter may be closed from inside its own call") {
    const Runtime runtime;
    const Interpreter python = runtime.create();
    python.set("close", std::function<void()>([&] { python.close(); }));
    CHECK_THAT(failure_in(python, "close()\nwhile True: pass"), Contains("Stopped"));
    CHECK(failure_in(python, "") == "Stopped: the interpreter is closed");
}

TEST_CASE("a host opts in to deadlock reports") {
    skerry::RuntimeOptions options;
    options.detect_deadlocks = true;
    CHECK_THAT(failure_in(Runtime(options).create(), "import csp; csp.Channel(name='lonely').recv()"),
               Contains("Deadlock") && Contains("lonely"));
    skerry::Options limited;
    limited.time_limit = std::chrono::hours(1);
    CHECK_THAT(failure_in(Runtime(options).create(limited), "import csp; csp.Channel().recv()"), Contains("Deadlock"));
}

TEST_CASE("a task is not stuck while the host could wake it") {
    const Runtime runtime;
    const Interpreter python = runtime.create();
    const Interpreter onlooker = runtime.create();
    std::optional<skerry::Channel<int>> held(std::in_place);
    python.exec(
        "import csp\n"
        "in_global = csp.Channel()\n"
        "def start(channel):\n"
        "    csp.go(channel.recv, name='held'), csp.go(in_global.recv, name='global')\n"
        "    csp.go(int).join()");
    python.call<void>("start", *held);
    onlooker.exec("import csp");
    const char* const names = "' '.join(task.name for task in csp.stuck())";
    CHECK(onlooker.eval<std::string>(names).empty());
    held.reset();
    CHECK(onlooker.eval<std::string>(names) == "held");
}
