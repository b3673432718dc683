// The calls that the dispatch loop does not make itself: `super()`, spread arguments, and sending to any iterator.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"
#include "eval/vm/frames/generator.hpp"
#include "eval/vm/frames/tracing.hpp"

namespace skerry::py::slow {
namespace {

// What follows `**`, as a dict. Empty if there is none.
New<Dict> spread_keywords(Context& cx, Value mapping, Value callable) {
    if (mapping.empty()) return Ref<Dict>();
    if (is_exactly<Dict>(mapping)) return mapping.as<Dict>();
    Ref<Dict> keywords = TRY(make<Dict>(cx));
    TRY(merge_keywords(cx, *keywords, mapping, callable));
    return keywords;
}

// What follows `*`, as a tuple.
New<Tuple> spread_positional(Context& cx, Value iterable, Value callable) {
    if (is_iterable(iterable)) return to_tuple(cx, iterable);
    const Ref<Str> callee = TRY(describe_callable(cx, callable));
    return raise<TypeError>(cx, "{} argument after * must be an iterable, not {}", *callee, type_name(iterable));
}

}  // namespace

New<> make_super(Context& cx, Values arguments) {
    Ref<Super> made = TRY(make<Super>(cx));
    if (arguments.empty()) {
        TRY(find_super_arguments(cx, made->after, made->instance));
    } else if (arguments.size() == 2 && is<Type>(arguments[0])) {
        made->after = arguments[0].as<Type>();
        made->instance = arguments[1];
    }
    const bool is_bound = !made->instance.unless_none().empty();
    if (!is_bound) return py::call_unpacked(cx, type_for<Super>, arguments, nullptr);
    made->instance_type = TRY(type_searched_by_super(cx, *made->after, made->instance));
    return made;
}

New<Str> describe_callable(Context& cx, Value callable) {
    const Ref<> name = TRY(find_attribute(cx, callable, "__qualname__"_name));
    if (name.empty()) return to_str(cx, callable);
    const Ref<> module = TRY(find_attribute(cx, callable, "__module__"_name));
    if (!is<Str>(module) || module.as<Str>().equals("builtins")) return format_str(cx, "{}()", StrOf{name});
    return format_str(cx, "{}.{}()", StrOf{module}, StrOf{name});
}

Status merge_keywords(Context& cx, Dict& keywords, Value mapping, Value callable) {
    const bool is_mapping = is<Dict>(mapping) || !TRY(find_attribute(cx, mapping, "keys"_name)).empty();
    if (!is_mapping) {
        const Ref<Str> callee = TRY(describe_callable(cx, callable));
        return raise<TypeError>(cx, "{} argument after ** must be a mapping, not {}", *callee, type_name(mapping));
    }
    Ref<> duplicate;
    TRY(merge_mapping(cx, keywords, mapping, &duplicate));
    if (duplicate.empty()) return ok;
    const Ref<Str> callee = TRY(describe_callable(cx, callable));
    return raise<TypeError>(cx, "{} got multiple values for keyword argument '{}'", *callee, StrOf{duplicate});
}

Result<Frame*> call_unpacked(Context& cx, const Instruction& instruction, const Value* registers, Value& result) {
    const Value callable = registers[instruction.b];
    const Value iterable = registers[instruction.b + 1];
    const Value mapping = instruction.has(Instruction::variant) ? registers[instruction.b + 2] : Value();
    const Ref<Dict> keywords = TRY(spread_keywords(cx, mapping, callable));
    const Ref<Tuple> positional = TRY(spread_positional(cx, iterable, callable));
    SpreadArguments spread;
    TRY(spread.fill(cx, positional->values(), keywords.get()));

    Value function = callable;
    Value self;
    if (is_exactly<BoundMethod>(callable)) {
        function = callable.as<BoundMethod>().function;
        self = callable.as<BoundMethod>().self;
    }
    if (is_exactly<Function>(function)) return push_call(cx, function.as<Function>(), self, spread.args);
    result = TRY(call_from_frame(cx, callable, spread.args)).leak();
    return nullptr;
}

namespace {

New<> send_to_own_kind(Context& cx, Value iterator, Value sent, bool& finished) {
    if (is_exactly<AsyncStep>(iterator)) return advance_async_step(cx, iterator, sent, finished);
    New<> value = resume_generator(cx, iterator.as<Generator>(), sent);
    finished = iterator.as<Generator>().state == Generator::State::finished;
    return value;
}

}  // namespace

New<> send(Context& cx, Value iterator, Value sent, bool& finished) {
    if (is_generator_or_coroutine(iterator) || is_exactly<AsyncStep>(iterator)) {
        Ref<> value = TRY(send_to_own_kind(cx, iterator, sent, finished));
        if (finished && cx.tracing) TRY(trace_finish(cx, iterator, value));
        return value;
    }
    New<> step = sent.is_none() ? step_iterator(cx, iterator) : call_method(cx, iterator, "send"_name, sent);
    if (step.failed()) {
        finished = true;
        if (cx.tracing) trace_stop(cx);
        return take_stop_value(cx);
    }
    const Ref<> value = step.take();
    finished = value.empty();
    return value.or_none();
}

}  // namespace skerry::py::slow
