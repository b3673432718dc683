#include "modules/csp/lineage.hpp"

#include <algorithm>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/reports/warnings.hpp"
#include "modules/csp/waiting.hpp"

namespace skerry::py {

// An interpreter as its descendants know it. It may have ended.
struct Ancestor {
    std::weak_ptr<PythonInterpreter> interpreter;
    std::shared_ptr<const Ancestor> parent;
    // Zero until it has imported `logging`, and then greater after each change of a level.
    std::atomic<Size> log_version = 0;
};

namespace {

struct Lineage {
    std::shared_ptr<Ancestor> own;  // made when it is first needed
    std::shared_ptr<const Ancestor> parent;
    // The filters that a child gets. They were made from `described`, or inherited if that is empty.
    std::shared_ptr<const WarningFilters> filters;
    Ref<Tuple> described;
};

const std::shared_ptr<Ancestor>& as_ancestor(Context& cx) {
    auto& lineage = cx.interpreter.state<Lineage>();
    if (lineage.own != nullptr) return lineage.own;
    lineage.own = std::make_shared<Ancestor>();
    lineage.own->interpreter = std::static_pointer_cast<PythonInterpreter>(cx.interpreter.core->shared_from_this());
    lineage.own->parent = lineage.parent;
    return lineage.own;
}

bool are_same(Values left, Values right) { return std::equal(left.begin(), left.end(), right.begin(), right.end()); }

// Leaves out any filter whose category cannot cross, since no warning of the child's could be of that category.
Result<std::shared_ptr<const WarningFilters>> encode_filters(Context& cx, Tuple& filters) {
    const Ref<> describe = TRY(import_attribute(cx, "_skerry.adapt_warnings", "describe"));
    auto encoded = std::make_shared<WarningFilters>();
    for (const Value filter : filters.values()) {
        const Ref<> description = TRY(call(cx, describe, filter));
        Result<channels::Message> message = encode_message(cx, description, "filter", Audience::new_interpreter);
        if (message.failed() && catch_error<NotShareableError>(cx)) continue;
        encoded->push_back(TRY(message));
    }
    return std::shared_ptr<const WarningFilters>(std::move(encoded));
}

// They are encoded again only after they have changed.
Result<std::shared_ptr<const WarningFilters>> filters_for_child(Context& cx) {
    auto& lineage = cx.interpreter.state<Lineage>();
    Module* const warnings = cast<Module>(loaded_module(cx, "warnings"_name));
    if (warnings == nullptr || has_inherited_filters(cx)) return lineage.filters;
    const List* const list = cast<List>(warnings->dict().get_name("filters"_name));
    if (list == nullptr) return lineage.filters;
    const Values current = list->items.values();
    if (are_first_filters(cx, current)) return std::shared_ptr<const WarningFilters>();
    if (!lineage.described.empty() && are_same(current, lineage.described->values())) return lineage.filters;
    const Ref<Tuple> snapshot = TRY(tuple_from(cx, current));
    lineage.filters = TRY(encode_filters(cx, *snapshot));
    lineage.described = snapshot;
    return lineage.filters;
}

New<List> take_filters(Context& cx) {
    Ref<List> descriptions = TRY(make<List>(cx));
    const std::shared_ptr<const WarningFilters> filters = cx.interpreter.state<Lineage>().filters;
    if (filters == nullptr) return descriptions;
    for (const channels::Message& message : *filters) {
        New<> description = decode_message(cx, message);
        if (description.failed() && catch_error<ReceiveError>(cx)) continue;
        TRY(descriptions->append(cx, TRY(description)));
    }
    set_inherited_filters(cx, false);
    return descriptions;
}

// Takes a request about logging to an ancestor, and the answer back. Nothing waits there for requests, so a program
// whose children never log has no thread for them.
class LogErrand final : public PythonTask {
public:
    channels::Message message;  // the request, and then the answer
    bool is_answered = false;
    channels::Channel completion;  // closed once it has finished; nothing is ever sent

private:
    Status answer(Context& cx) {
        const Ref<> respond = TRY(import_attribute(cx, "_skerry.adapt_logging", "respond"));
        New<> request = decode_message(cx, std::exchange(message, {}));
        if (request.failed() && !catch_error<ReceiveError>(cx)) return Raised{};
        const Ref<> reply = request.failed() ? Ref<>(false_value) : TRY(call(cx, respond, request.take()));
        message = TRY(encode_message(cx, reply, "answer"));
        is_answered = true;
        return ok;
    }
    void work(Context& cx) override {
        if (or_memory_error(cx, [&] { return answer(cx); }).failed())
            report_unraisable(cx, {}, "Exception ignored while logging for another interpreter");
    }
    void finished() override { completion.close(); }
};

// Gives the answer, or None if there is none.
New<> run_errand(Context& cx, const Ancestor& ancestor, Value request) {
    // The errand runs whatever becomes of its sender, so a cancel would only let a later record overtake this one.
    const CancelShield shield(cx);
    const auto errand = std::make_shared<LogErrand>();
    errand->name = "logging";
    errand->message = TRY(encode_message(cx, request, "record"));
    if (!start_errand(ancestor.interpreter.lock(), errand)) return none;
    const Waiting waiting(cx, target::Other{"for another interpreter to log a record"});
    channels::Message nothing;
    const auto attempt = [&](const interp::Wait& wait) { return errand->completion.receive(nothing, wait); };
    TRY(block(cx, interp::never, channels::Outcome::interrupted, attempt));
    if (!errand->is_answered) return none;
    return decode_message(cx, errand->message);
}

const Ancestor* parent_of(Context& cx) { return cx.interpreter.state<Lineage>().parent.get(); }

New<> ask_about_logging(Context& cx, Value request) {
    for (const Ancestor* each = parent_of(cx); each != nullptr; each = each->parent.get()) {
        if (each->log_version > 0) return run_errand(cx, *each, request);
    }
    return none;
}

Size ancestors_log_version(Context& cx) {
    Size sum = 0;
    for (const Ancestor* each = parent_of(cx); each != nullptr; each = each->parent.get()) sum += each->log_version;
    return sum;
}

void define_module(ModuleBuilder& module) {
    module.function("was_spawned()", was_spawned);
    module.function("take_filters()\nThe parent's warning filters, as they were described.", take_filters);
    module.function("note_log_change()", [](Context& cx) { ++as_ancestor(cx)->log_version; });
    module.function("ancestors_log_version()\nZero while none has imported `logging`.", ancestors_log_version);
    module.function(
        "ask_about_logging(request, /)\n"
        "What the nearest ancestor with `logging` responds. False if it cannot rebuild the request, and None if there "
        "is no answer.",
        ask_about_logging);
}

const BuiltinModule lineage_module{"_lineage", define_module};

}  // namespace

Result<Inheritance> bequeath(Context& cx) {
    Inheritance made;
    made.recursion_limit = cx.interpreter.recursion_limit;
    made.int_digits = cx.interpreter.state<IntDigitLimit>().digits;
    made.filters = TRY(filters_for_child(cx));
    made.parent = as_ancestor(cx);
    return made;
}

void inherit(Context& cx, Inheritance inheritance) {
    cx.interpreter.recursion_limit = inheritance.recursion_limit;
    const bool has_other_digits = cx.interpreter.attachments.find<IntDigitLimit>() != nullptr;
    if (has_other_digits || inheritance.int_digits != IntDigitLimit::standard)
        cx.interpreter.state<IntDigitLimit>().digits = inheritance.int_digits;
    if (inheritance.filters != nullptr) set_inherited_filters(cx, true);
    auto& lineage = cx.interpreter.state<Lineage>();
    lineage.filters = std::move(inheritance.filters);
    lineage.parent = std::move(inheritance.parent);
}

void forget_ancestors(Inheritance& inheritance) { inheritance.parent = std::make_shared<Ancestor>(); }

bool was_spawned(Context& cx) { return parent_of(cx) != nullptr; }

}  // namespace skerry::py
