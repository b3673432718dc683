// Says where each task is and what it waits for, for deadlock reports and traces, and where one was when it stopped.
#include <algorithm>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/last_stack.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "interp/machine.hpp"

namespace skerry::py {
namespace {

void describe_task(const PythonTask& task, std::string& text) {
    const char* const noun = task.kind == PythonTask::Kind::thread ? "thread" : "task";
    text += std::string("\n  ") + noun + " '" + task.name + "'";
    const std::string place = task.describe_place();
    if (!place.empty()) text += " at " + place + ",";
    const bool waits = task.activity != nullptr || task.is_waiting();
    if (waits) {
        text += " waits " + task.describe_wait();
    } else {
        text += " is running";
    }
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

struct KilledAt {
    std::string stack;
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

}  // namespace

void note_kill(Context& cx) {
    if (cx.killed || PythonTask::of(cx).kind != PythonTask::Kind::main) return;
    try {
        std::vector<Call> calls;
        for (const Frame* frame = cx.frame; frame != nullptr; frame = frame->back) {
            calls.push_back({frame->code, frame->line()});
        }
        cx.state<KilledAt>().stack = describe_calls(calls);
    } catch (const std::bad_alloc&) {
        // The kill goes ahead with no record.
    }
}

std::string stack_at_kill(Context& cx) {
    KilledAt* const record = cx.attachments.find<KilledAt>();
    return record != nullptr ? std::move(record->stack) : std::string();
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

std::string PythonTask::describe_wait() const {
    return activity != nullptr ? activity->describe() : "for a lock, a timer or I/O";
}

// The innermost line that is the program's own.
std::string PythonTask::describe_place() const {
    const Frame* frame = context != nullptr ? context->frame : nullptr;
    if (frame == nullptr) return {};
    while (frame->code->in_library && frame->back != nullptr) frame = frame->back;
    return lossless_utf8(*frame->code->filename) + ", line " + std::to_string(frame->line());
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

bool any_task_waits_in_csp(interp::Machine& machine) {
    bool found = false;
    machine.for_each_task([&](interp::Task& entry) {
        const auto& task = static_cast<PythonTask&>(entry);
        if (task.in_csp_call.load(std::memory_order_relaxed)) found = true;
    });
    return found;
}

}  // namespace skerry::py
