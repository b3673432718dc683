// Says where each task is and what it waits for, for dumps and deadlock reports, and where one was when it stopped.
#include <algorithm>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/last_stack.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "interp/machine.hpp"

namespace skerry::py {
namespace {

void describe_task(const PythonTask& task, std::string& text) {
    const char* const noun = task.kind == PythonTask::Kind::thread ? "thread" : "task";
    text += std::string("\n  ") + noun + " '" + task.name + "'";
    const std::string place = describe_place(task);
    if (!place.empty()) text += " at " + place + ",";
    const Waiting* const waiting = Waiting::of(task);
    if (waiting == nullptr && !task.is_waiting()) {
        text += " is running";
        return;
    }
    text += " waits " + describe_wait(task);
    if (waiting != nullptr && waiting->is_stuck) text += " (stuck)";
}

// Needs its GIL.
void describe_interpreter(PythonInterpreter& interpreter, std::string& text) {
    if (interpreter.live_tasks <= 0) return;
    text += "\ninterpreter " + std::to_string(interpreter.id) + ":";
    interpreter.for_each_task([&](interp::Task& entry) {
        const auto& task = static_cast<PythonTask&>(entry);
        if (!task.ended) describe_task(task, text);
    });
    if (interpreter.unjoined_failures != nullptr) interpreter.unjoined_failures->describe(text);
}

struct Call {
    const Code* code;
    int line;
};

// The calls come innermost first. A handle keeps the text, so the outer ones are left out of a long one.
std::string describe_calls(const std::vector<Call>& calls) {
    constexpr std::size_t longest = 8 * interp::kibibyte;
    std::string text;
    for (const Call& each : calls) {
        const std::string entry = "  File \"" + lossless_utf8(*each.code->filename) + "\", line " +
                                  std::to_string(each.line) + ", in " + lossless_utf8(*each.code->name) + "\n";
        if (text.size() + entry.size() > longest) return "  ...\n" + text;
        text.insert(0, entry);
    }
    return text;
}

struct Stall {
    bool involves_csp = false;
    interp::Instant first_expiry = interp::never;
    // Of the children that have a time limit and are being waited for, the one whose limit is first. It may be gone.
    const PythonTask* awaited = nullptr;
};

Stall look_at_stall(interp::Machine& machine) {
    Stall stall;
    interp::Instant expiry_of_awaited = interp::never;
    machine.for_each_task([&](interp::Task& entry) {
        auto& task = static_cast<PythonTask&>(entry);
        if (task.in_csp_call.load(std::memory_order_relaxed)) stall.involves_csp = true;
        const interp::Instant expiry = task.expiry.load();
        stall.first_expiry = std::min(stall.first_expiry, expiry);
        if (expiry >= expiry_of_awaited || !task.is_awaited()) return;
        stall.awaited = &task;
        expiry_of_awaited = expiry;
    });
    return stall;
}

}  // namespace

std::string current_stack(const Context& cx) {
    std::vector<Call> calls;
    for (const Frame* frame = cx.frame; frame != nullptr; frame = frame->back) {
        calls.push_back({frame->code, frame->line()});
    }
    return describe_calls(calls);
}

void note_kill(Context& cx) {
    const PythonTask& task = PythonTask::of(cx);
    if (cx.killed || (task.kind != PythonTask::Kind::main && task.call_in_progress() == 0)) return;
    try {
        if (cx.frame == nullptr) return;
        cx.state<KilledAt>() = {current_stack(cx), lossless_utf8(*cx.frame->code->filename), cx.frame->line()};
    } catch (const std::bad_alloc&) {
        // The kill goes ahead with no record.
    }
}

std::string stack_at_kill(Context& cx) {
    KilledAt* const record = cx.attachments.find<KilledAt>();
    return record != nullptr ? std::exchange(*record, {}).stack : std::string();
}

std::string stack_at_raise(const BaseException& error) {
    try {
        std::vector<Call> calls;
        for (const Traceback* entry = cast<Traceback>(error.traceback); entry != nullptr; entry = entry->next.get()) {
            calls.push_back({entry->frame->frame->code, entry->line});
        }
        std::reverse(calls.begin(), calls.end());
        return describe_calls(calls);
    } catch (const std::bad_alloc&) {
        return {};
    }
}

std::string PythonTask::heading() const {
    return std::string(kind == Kind::main ? "interpreter '" : "task '") + name + "'";
}

// It holds one GIL at a time, so two tasks that both report cannot wait for each other.
New<Str> describe_tasks(Context& cx, std::string_view headline) {
    std::string text(headline);
    {
        const WithoutGil released(cx);
        for (const std::shared_ptr<interp::GilDomain>& each : cx.interpreter.core->machine.interpreters()) {
            auto& interpreter = static_cast<PythonInterpreter&>(*each);
            interpreter.gil.inspect([&] { describe_interpreter(interpreter, text); });
        }
    }
    return make_str(cx, text);
}

// A child's time limit is its joiner's way out, so the program as a whole is not lost. One that is nearly due is left
// to expire. Rather than sit out a longer one, the child gets the Deadlock, and its joiner gets that from the child.
void answer_stall(interp::Machine& machine) {
    constexpr interp::Duration nearly_due = 3 * interp::second;
    const Stall stall = look_at_stall(machine);
    if (!stall.involves_csp || stall.first_expiry < interp::now() + nearly_due) return;
    machine.for_each_task([&](interp::Task& entry) {
        auto& task = static_cast<PythonTask&>(entry);
        // A call is in progress in a program's main task, and in the tasks that serve the host.
        const bool is_told = stall.awaited != nullptr ? &task == stall.awaited : task.call_in_progress() != 0;
        if (is_told) task.interrupt(interp::interrupt::deadlock);
    });
}

}  // namespace skerry::py
