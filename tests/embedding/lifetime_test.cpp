#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "fixture.hpp"

TEST_CASE("errors, objects and channels outlive their interpreter and its Runtime") {
    std::optional<skerry::Error> error;
    Object object;
    std::optional<Channel<>> channel;
    {
        const Runtime runtime;
        const Interpreter python = runtime.create();
        python.exec("import csp\nchannel = csp.Channel(2)\nchannel.send('x' * 99999)\nchannel.send(csp.after(3600))");
        object = python.eval<Object>("[1]");
        channel = python.get<Channel<>>("channel");
        try {
            python.exec("1 / 0");
        } catch (const skerry::Error& caught) {
            error = caught;
        }
    }
    CHECK(error->type() == "ZeroDivisionError");
    CHECK(failure_of([&] { object.call_method("pop"); }) == "Stopped: the interpreter is closed");
    CHECK(channel->recv()->as<std::string>().size() == 99999);
    CHECK(channel->size() == 1);
}

TEST_CASE("two Runtimes live at once, and share a channel") {
    const Runtime first;
    const Runtime second;
    first.add(Module("only_here"));
    const Interpreter one = first.create();
    const Interpreter other = second.create();
    const Channel<int> channel;
    one.exec("import only_here\ndef give(channel): channel.send([42])");
    other.set("channel", channel);
    const auto sent = one.spawn<void>("give", channel);
    CHECK(other.eval<int>("channel.recv()[0]") == 42);
    CHECK_THAT(failure_in(other, "import only_here"), Contains("ModuleNotFoundError"));
}

TEST_CASE("closing ends an interpreter as a program ends") {
    std::string output;
    skerry::Options options;
    options.on_stdout = [&](std::string_view text) { output += text; };
    Interpreter python = Runtime().create(options);
    python.exec(
        "import atexit, csp\natexit.register(print, 'atexit')\nready = csp.Channel()\n"
        "def wait():\n try: ready.send(0); ready.recv()\n finally: print('cancelled')\ncsp.go(wait); ready.recv()");
    const Interpreter moved = std::move(python);
    moved.close();
    CHECK(output == "cancelled\natexit\n");
}

TEST_CASE("every native module is imported in eight interpreters at once") {
    const Runtime runtime;
    std::vector<std::string> endings(8);
    on_threads(8, [&](int index) {
        endings[index] =
            failure_in(runtime.create(), "import sys\nfor name in sys.builtin_module_names: __import__(name)");
    });
    CHECK(endings == std::vector<std::string>(8, "nothing"));
}

TEST_CASE("10,000 rounds of create, run and destroy leave resident memory level", "[memory]") {
    const auto resident_after = [](const Runtime& runtime, int rounds) {
        for (int round = 0; round < rounds; ++round) {
            const Interpreter python = runtime.create();
            python.exec(
                "import csp, sys\nclass Node: pass\nnode = Node(); node.me = [node, 'x' * 50000, csp.Channel()]");
            python.spawn<void>("repr", python.get<Object>("node")).get();
        }
        long size = 0;
        long pages = 0;
        std::ifstream("/proc/self/statm") >> size >> pages;
        return pages * sysconf(_SC_PAGESIZE);
    };
    const Runtime runtime;
    const long settled = resident_after(runtime, 1000);
    CHECK(resident_after(runtime, 10'000) - settled < 4 << 20);
}

TEST_CASE("the host's allocator and signal handlers are untouched", "[memory]") {
    Runtime().create().exec("import signal, socket, subprocess, threading, csp; csp.go(int).join()");
    for (const auto& [symbol, library] :
         {std::pair("malloc", "libc.so"), {"free", "libc.so"}, {"_Znwm", "libstdc++.so"}}) {
        Dl_info found{};
        REQUIRE(dladdr(dlsym(RTLD_DEFAULT, symbol), &found) != 0);
        CHECK_THAT(found.dli_fname, Contains(library));
    }
    std::vector<void (*)(int)> before;
    for (const bool is_first : {true, false}) {
        for (int number = 1; number < SIGSYS; ++number) {
            struct sigaction action {};
            sigaction(number, nullptr, &action);
            if (is_first) {
                before.push_back(action.sa_handler);
            } else {
                CHECK(before[number - 1] == action.sa_handler);
            }
        }
        Runtime().create().exec("import signal, asyncio; asyncio.run(asyncio.sleep(0))");
    }
    struct sigaction interrupt {};
    sigaction(SIGQUIT, nullptr, &interrupt);
    CHECK((interrupt.sa_handler == SIG_DFL || interrupt.sa_handler == SIG_IGN));
}
