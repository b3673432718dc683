#include "fixture.hpp"

TEST_CASE("a time limit ends a call with no handler run, and the interpreter stays usable") {
    skerry::Options options;
    options.time_limit = 300ms;
    options.module_loader = [](std::string_view name) {
        return name == "stuck" ? std::optional<std::string>("while True: pass") : std::nullopt;
    };
    const Interpreter python = Runtime().create(options);
    python.exec(
        "import _thread, csp, sys\nlock, other, ran = _thread.allocate_lock(), _thread.allocate_lock(), "
        "[]\nother.acquire()\n"
        "def spin():\n with lock, open('/dev/null') as spin.file:\n  try:\n   try: 1 / 0\n   except Exception:\n    "
        "while True: pass\n"
        "  except BaseException: ran.append(1)\n  finally: ran.append(2)");
    for (const char* code : {"spin()", "with other: pass", "import stuck", "csp.Channel().recv()"})
        CHECK(failure_in(python, code) == "Stopped: the call passed its time limit");
    CHECK(failure_of([&] { python.spawn<void>("spin").get(); }) == "Stopped: the call passed its time limit");
    CHECK(
        python.eval<std::string>(
            "repr((ran, lock.locked(), other.locked(), spin.file.closed, 'stuck' in sys.modules, sys.exception()))") ==
        "([], False, True, True, False, None)");
    python.exec("import atexit; atexit.register(spin)");  // nor does it hold up the close
}

TEST_CASE("interrupt ends the calls in progress, and no later one") {
    const Interpreter python = Runtime().create();
    const Channel<int> started(2);
    python.set("swallow",
               std::function<void(Object)>([](const Object& function) { failure_of([&] { function.call(); }); }));
    python.exec("def spin(started):\n def inner():\n  started.send(0)\n  while True: pass\n swallow(inner)");
    python.interrupt();
    std::future<void> call = std::async(std::launch::async, [&] { python.call<void>("spin", started); });
    std::future<void> task = python.spawn<void>("spin", started);
    started.recv();
    started.recv();
    python.interrupt();
    CHECK(failure_of([&] { call.get(); }) == "Stopped: the call was interrupted");
    CHECK(failure_of([&] { task.get(); }) == "Stopped: the call was interrupted");
    CHECK(python.eval<int>("sum(n for n in range(4))") == 6);
}

TEST_CASE("a memory limit") {
    skerry::Options options;
    options.memory_limit = 4 << 20;
    const Interpreter python = Runtime().create(options);
    CHECK(failure_in(python, "def grow():\n x = []\n while True: x.append([0])\ngrow()") == "MemoryError");
    CHECK_THAT(failure_of([&] { python.eval("[[[[0] * 999] * 999] * 999]"); }), Contains("MemoryError"));
    CHECK(python.eval<int>("len([[0] for _ in range(10000)])") == 10000);
}

TEST_CASE("a sandbox refuses files, sockets, processes, the environment, threads and interpreters") {
    skerry::Options options;
    options.sandbox = true;
    const Interpreter python = Runtime().create(options);
    python.exec(
        "import _io, _pools, _socket, _thread, csp, dataclasses, fcntl, io, json, logging, os, pathlib, posix, pwd, "
        "random, re\n"
        "import resource, select, shutil, signal, socket, subprocess, sys, termios, threading, time\n"
        "from concurrent import interpreters");
    for (const char* code : {"open(os.__file__)",
                             "io.FileIO(0)",
                             "_io.open('/dev/null', 'w')",
                             "io.open_code(os.__file__)",
                             "os.open('.', 0)",
                             "io.FileIO.__new__(io.FileIO).__init__('/dev/null')",
                             "os.read(0, 0)",
                             "os.write(1, b'')",
                             "os.listdir('.')",
                             "os.stat('.')",
                             "os.scandir()",
                             "os.getcwd()",
                             "os.chdir('.')",
                             "os.pipe()",
                             "os.dup(1)",
                             "os.pread(0, 0, 0)",
                             "os.statvfs('.')",
                             "pathlib.Path('/dev/null').read_text()",
                             "logging.FileHandler('/dev/null')",
                             "fcntl.fcntl(1, fcntl.F_GETFD)",
                             "termios.tcgetattr(0)",
                             "select.select([0], [], [], 0)",
                             "pwd.getpwuid(0)",
                             "socket.socket()",
                             "socket.socketpair()",
                             "_socket.socket(fileno=1)",
                             "socket.getaddrinfo('127.0.0.1', 0)",
                             "os.system('true')",
                             "subprocess.run(['true'])",
                             "os.kill(os.getpid(), 0)",
                             "os.waitpid(-1, os.WNOHANG)",
                             "os.wait4(-1, os.WNOHANG)",
                             "os.writev(1, [])",
                             "os.sendfile(1, 0, 0, 0)",
                             "os.eventfd(0)",
                             "os.listxattr('.')",
                             "os.pathconf('.', 'PC_NAME_MAX')",
                             "os.setresuid(-1, -1, -1)",
                             "signal.alarm(0)",
                             "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))",
                             "os.putenv('A', 'b')",
                             "os.environ['A'] = 'b'",
                             "os.unsetenv('A')",
                             "threading.Thread().start()",
                             "_thread.start_new_thread(int, ())",
                             "csp.spawn(int)",
                             "list(csp.pmap(abs, [1]))",
                             "interpreters.create()",
                             "interpreters.Queue(1)",
                             "csp.dump()"}) {
        INFO(code);
        CHECK_THAT(failure_in(python, code), Catch::StartsWith("PermissionError"));
    }
    CHECK(python.eval<bool>("not os.environ and not posix.environ and sys.stdin is None"));
    CHECK_THAT(
        failure_in(python, "sys.path.append(os.path.dirname(os.__file__) + '/../python3.11/json'); import decoder"),
        Contains("No module named 'decoder'"));
    CHECK(python.eval<std::string>("csp.go(json.dumps, re.findall('a', 'aba')).join()") == R"(["a", "a"])");
}

namespace {

template <class Failure, class Action>
Failure caught_from(Action action) {
    try {
        action();
    } catch (const Failure& failure) {
        return failure;
    }
    throw std::logic_error("nothing was thrown");
}

}  // namespace

TEST_CASE("within limits the calls made through it, and no others") {
    using skerry::Stopped;
    const Interpreter python = Runtime().create();
    python.exec("def spin():\n    while True: pass\ndef slow():\n    __import__('time').sleep(0.02)", "frame.py");
    const auto stopped = caught_from<Stopped>([&] { python.within(50ms).call<void>("spin"); });
    CHECK(stopped.reason() == Stopped::Reason::time_limit);
    CHECK_THAT(stopped.traceback(), Contains("File \"frame.py\"") && Contains("in spin"));
    CHECK(stopped.file() == "frame.py");
    CHECK(caught_from<Stopped>([&] { python.within(0.5ms).spawn("spin").get(); }).reason() ==
          Stopped::Reason::time_limit);
    CHECK(caught_from<Stopped>([&] { python.within(-1s).exec("pass"); }).reason() == Stopped::Reason::time_limit);
    python.call<void>("slow");
    python.within(std::chrono::hours::max()).call<void>("slow");
    Runtime().create({.time_limit = 1ms}).within(1h).exec("__import__('time').sleep(0.02)");

    // Only the inner call is stopped.
    python.set("inner", std::function([&] { return failure_of([&] { python.within(1ms).call<void>("spin"); }); }));
    CHECK(python.within(1h).eval<std::string>("inner() + '!'") == "Stopped: the call passed its time limit!");
}

TEST_CASE("a stop says why") {
    using skerry::Stopped;
    const Interpreter python = Runtime().create();
    python.set("interrupt", std::function([&] { python.interrupt(); }));
    const auto stopped = caught_from<Stopped>([&] { python.exec("\ninterrupt()\nwhile True: pass"); });
    CHECK(stopped.reason() == Stopped::Reason::interrupted);
    CHECK(stopped.line() >= 2);
    python.close();
    CHECK(caught_from<Stopped>([&] { python.exec("pass"); }).reason() == Stopped::Reason::closed);
}

TEST_CASE("an error says where it was raised, and an interpreter has a name") {
    const Runtime runtime({.statistics = true});
    const Interpreter python = runtime.create({.name = "level one"});
    python.exec("def fail():\n    1 / 0", "inner.py");
    const auto place_of = [&](const char* code) {
        const auto error = caught_from<skerry::Error>([&] { python.exec(code, "outer.py"); });
        return error.file() + ":" + std::to_string(error.line());
    };
    CHECK(place_of("fail()") == "inner.py:2");
    CHECK(place_of("\n\nx = (") == "outer.py:3");
    CHECK(caught_from<skerry::Error>([&] { python.call("missing"); }).line() == 0);
    CHECK(runtime.statistics().at(0).name == "level one");
}
