// How a host's thread gets into an interpreter. It borrows a Visitor, which is a task with no thread of its own, takes
// the GIL, and runs Python on its own stack.
//
// Calls nest in both directions. Host code that Python called comes back into the same interpreter on the task that it
// is already on, and into another only after letting go of its own GIL, so no thread ever holds two.
#pragma once

#include <mutex>
#include <optional>

#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "interp/machine.hpp"
#include "skerry/error.hpp"

namespace skerry::detail {

struct LinkState;

// Marks the time in which Python has called out to the host's code, which may call back in.
class InHostCode {
public:
    explicit InHostCode(py::Context& cx) : cx_(cx), outer_(std::exchange(caller, &cx)) { ++cx_.host_frames; }
    InHostCode(const InHostCode&) = delete;
    InHostCode& operator=(const InHostCode&) = delete;
    ~InHostCode() {
        --cx_.host_frames;
        caller = outer_;
    }

    // The task whose GIL this thread holds while it runs the host's code; null at all other times. Every call reads
    // it, and the usual model would call into the dynamic linker.
    [[gnu::tls_model("initial-exec")]] static constinit thread_local py::Context* caller;

private:
    py::Context& cx_;
    py::Context* outer_;
};

// Destructors are the host's code too.
template <class Owned>
void release_in(py::ObjectSpace& interpreter, Owned& owned) {
    const InHostCode in_host(*interpreter.current);
    owned = {};
}

// Marks that Python has called the C++ method of this name on a linked object. The next time that the object asks for
// an override of that name it gets none, or `super().f()` would come straight back to Python.
class DirectCall {
public:
    DirectCall(const LinkState* link, std::string_view name)
        : link_(link), name_(name), outer_(std::exchange(innermost, this)) {}
    DirectCall(const DirectCall&) = delete;
    DirectCall& operator=(const DirectCall&) = delete;
    ~DirectCall() { innermost = outer_; }

    static bool consume(const LinkState& link, std::string_view name);

    static constinit thread_local DirectCall* innermost;

private:
    const LinkState* link_;
    std::string_view name_;
    DirectCall* outer_;
};

// The opposite of InHostCode: host code that Python called has come back in, and may now be switched away from.
class BackInPython {
public:
    BackInPython();
    BackInPython(const BackInPython&) = delete;
    BackInPython& operator=(const BackInPython&) = delete;
    ~BackInPython();

private:
    py::Context* caller_;
    std::optional<interp::StayOnThread> stay_;  // the host's code may hold a mutex, or rely on a thread_local
    DirectCall* direct_call_;
    void* being_caught_;  // the thread's stack of C++ exceptions must not be shared between tasks
};

// Marks the time in which an interpreter waits, without its GIL, for host code that runs on this thread. The marks form
// a chain, which shows whether a call comes from inside the interpreter that it goes to.
class AwaitedBy {
public:
    // `outer` is the innermost mark of the thread that the interpreter called from, which may be another one.
    AwaitedBy(const interp::GilDomain* interpreter, const AwaitedBy* outer)
        : interpreter_(interpreter), outer_(outer), replaced_(std::exchange(innermost, this)) {}
    AwaitedBy(const AwaitedBy&) = delete;
    AwaitedBy& operator=(const AwaitedBy&) = delete;
    ~AwaitedBy() { innermost = replaced_; }

    // How many calls of this interpreter wait for the calling thread.
    static int count(const interp::GilDomain* interpreter);

    static constinit thread_local const AwaitedBy* innermost;

private:
    const interp::GilDomain* interpreter_;
    const AwaitedBy* outer_;
    const AwaitedBy* replaced_;
};

// Runs the host's code without the GIL, while the interpreter's other tasks go on.
template <class Work>
void run_host_aside(py::Context& cx, Work work) {
    const interp::GilDomain* const interpreter = cx.interpreter.core;
    const AwaitedBy* const outer = AwaitedBy::innermost;
    py::run_aside(cx, [&] {
        const AwaitedBy awaited(interpreter, outer);
        work();
    });
}

// For a task that has been killed.
Stopped::Reason reason_for_stop(py::Context& cx);
// Takes the pending exception, as an Error or a Stopped.
std::exception_ptr capture_error(py::Context& cx);
// Raises the Python form of the C++ exception. `prefix` and `suffix` go round its message.
py::Raised raise_from_host(py::Context& cx, const std::exception_ptr& exception, const std::string& prefix = {},
                           const std::string& suffix = {});

// What PythonTask::stop_call is told, and Stopped then says.
inline constexpr char call_passed_its_limit[] = "the call passed its time limit";
inline constexpr char call_was_interrupted[] = "the call was interrupted";

class Gate : public std::enable_shared_from_this<Gate> {
public:
    Gate(std::shared_ptr<interp::Machine> machine, std::shared_ptr<py::PythonInterpreter> interpreter,
         interp::Duration own_time_limit);
    ~Gate();
    // The gate of this interpreter. One that Python started gets it on first use.
    static Gate& of(py::Context& cx);

    // Runs `Status action(Context&)` with the GIL, and throws if that fails. An `own_limit` other than zero takes
    // the place of `time_limit`.
    template <class Action>
    void enter(Action action, interp::Duration own_limit = 0) {
        const auto entry = [](void* erased, py::Context& cx) -> py::Status {
            Action& own = *static_cast<Action*>(erased);
            return own(cx);
        };
        send({entry, &action, own_limit});
    }
    void open();
    void close();
    void interrupt();
    // For `run`: the program's main task takes over the host's hold on the interpreter.
    void hand_over() { closing_ = true; }

    // What Objects refer to. The first two need the GIL; the last does not.
    std::size_t keep(py::Ref<> value);
    [[nodiscard]] py::Value kept(std::size_t slot) const { return objects_[slot]; }
    void forget(std::size_t slot);
    // Needs the GIL, and may run finalizers.
    void release_forgotten() {
        if (has_forgotten_.load(std::memory_order_relaxed)) release_slots();
    }

    [[nodiscard]] const std::shared_ptr<py::PythonInterpreter>& interpreter() const { return interpreter_; }

    const interp::Duration time_limit;  // zero for none

private:
    class Visitor;
    struct Holder;
    struct Errand {
        py::Status (*entry)(void* action, py::Context&);
        void* action;
        interp::Duration own_limit;
    };

    void send(const Errand& errand);
    static std::exception_ptr perform(const Errand& errand, py::Context& cx);
    std::exception_ptr enter_from_host_code(py::Context& caller, const Errand& errand);
    std::exception_ptr visit(const Errand& errand);
    Visitor& borrow_visitor();
    Visitor& borrow_another_visitor();
    void give_back(Visitor& visitor);
    void shut_down(py::Context& cx, bool can_wait);

    void start_clock(Visitor& visitor);
    void watch_the_time();
    void look_at_the_time();
    void watch_deadline(interp::Instant deadline);
    void look_at_deadlines(interp::Instant alarm);
    void release_slots();
    void seal();

    const std::shared_ptr<interp::Machine> machine_;
    const std::shared_ptr<py::PythonInterpreter> interpreter_;
    std::atomic<Visitor*> spare_ = nullptr;  // the first that was made, while it is idle. It is taken with no lock.
    std::atomic<bool> watching_ = false;
    std::atomic<bool> has_forgotten_ = false;

    // The GIL guards these.
    bool closing_ = false;
    std::vector<py::Ref<>> objects_;
    std::vector<std::size_t> free_slots_;

    std::mutex mutex_;  // guards the rest
    std::vector<std::shared_ptr<Visitor>> visitors_;
    std::vector<Visitor*> idle_;
    std::vector<std::size_t> forgotten_;
    interp::Instant next_alarm_ = interp::never;  // for the calls with limits of their own
};

}  // namespace skerry::detail
