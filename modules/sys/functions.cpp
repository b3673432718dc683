// The functions of `sys`: hooks, what is running, and the interpreter's settings.
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/frames/generator.hpp"
#include "eval/vm/frames/tracing.hpp"
#include "eval/vm/tasks/tasks.hpp"

namespace skerry::py {
namespace {

struct GeneratorHookPair;

Status display(Context& cx, Value value) {
    if (value.is_none()) return ok;
    TRY(cx.interpreter.builtins->set(cx, "_"_name, none));
    const Ref<> print = TRY(find_builtin(cx, "print"_name));
    const Ref<Str> text = TRY(to_repr(cx, value));
    TRY(call(cx, print, text));
    return cx.interpreter.builtins->set(cx, "_"_name, value);
}

New<> enter_debugger(Context& cx, const Args& args) {
    const Ref<> find_hook = TRY(import_attribute(cx, "_skerry.breakpoint", "find_hook"));
    const Ref<> hook = TRY(call(cx, find_hook));
    if (hook.is_none()) return none;
    return call_with(cx, hook, args);
}

template <Ref<> Tracers::*which>
void set_tracer(Context& cx, Value function) {
    cx.state<Tracers>().*which = function.unless_none();
    update_tracing(cx);
}

template <Ref<> Tracers::*which>
Value get_tracer(Context& cx) {
    return cx.state<Tracers>().*which;
}

// An absent argument leaves the hook as it is, and None removes it.
Status set_generator_hook(Context& cx, Ref<>& hook, Value given) {
    if (given.empty()) return ok;
    if (!given.is_none() && !is_callable(given))
        return raise<TypeError>(cx, "callable expected, got {}", type_name(given));
    hook = given.unless_none();
    return ok;
}

Status set_generator_hooks(Context& cx, Value first_iteration, Value finalizer) {
    auto& hooks = cx.state<AsyncGeneratorHooks>();
    TRY(set_generator_hook(cx, hooks.first_iteration, first_iteration));
    return set_generator_hook(cx, hooks.finalizer, finalizer);
}

New<> get_generator_hooks(Context& cx) {
    const auto& hooks = cx.state<AsyncGeneratorHooks>();
    return pack_struct_sequence<GeneratorHookPair>(cx, hooks.first_iteration, hooks.finalizer);
}

Raised refuse_audit_hook(Context& cx, Value /*hook*/) {
    return raise<NotImplementedError>(cx, "audit hooks are not supported");
}

// As in CPython, a tuple of one item stands for that item.
Raised raise_exit(Context& cx, Value status) {
    const bool is_wrapped = is_exactly<Tuple>(status) && status.as<Tuple>().size == 1;
    const Value code = is_wrapped ? status.as<Tuple>()[0] : status.unless_none();
    return raise_with(cx, type_for<SystemExit>, code);
}

// What `task` is handling: its class, itself and its traceback.
New<> describe_exception(Context& cx, Context& task) {
    const BaseException* error = cast<BaseException>(handled_exception(task));
    if (error == nullptr) return tuple_of(cx, none, none, none);
    return tuple_of(cx, error->type, error, error->traceback.or_none());
}

New<> describe_frame(Context& cx, Context& task) { return frame_object(cx, *task.frame); }

// A dict of what `describe` says of each task that is running Python code.
template <auto describe>
New<> of_each_task(Context& cx) {
    std::vector<PythonTask*> tasks;
    PythonInterpreter::of(cx).for_each_task(
        [&](interp::Task& task) { tasks.push_back(&static_cast<PythonTask&>(task)); });
    Ref<Dict> descriptions = TRY(make<Dict>(cx));
    for (const PythonTask* task : tasks) {
        if (task->context == nullptr || task->context->frame == nullptr) continue;
        const Ref<> identity = TRY(make_int(cx, task->identity));
        const Ref<> description = TRY(describe(cx, *task->context));
        TRY(descriptions->set(cx, identity, description));
    }
    return descriptions;
}

New<> frame_at_depth(Context& cx, int depth) {
    Frame* frame = cx.frame;
    for (; frame != nullptr && depth > 0; --depth) frame = frame->back;
    if (frame == nullptr) return raise<ValueError>(cx, "call stack is not deep enough");
    return frame_object(cx, *frame);
}

Status set_origin_depth(Context& cx, int depth) {
    if (depth < 0) return raise<ValueError>(cx, "depth must be >= 0");
    cx.origin_depth = depth;
    return ok;
}

Status set_recursion_limit(Context& cx, int limit) {
    if (limit < 1) return raise<ValueError>(cx, "recursion limit must be greater or equal than 1");
    if (limit <= cx.depth) {
        return raise<RecursionError>(
            cx, "cannot set the recursion limit to {} at the recursion depth {}: the limit is too low", limit,
            cx.depth);
    }
    cx.interpreter.recursion_limit = limit;
    return ok;
}

double get_switch_interval(Context& cx) {
    return static_cast<double>(cx.interpreter.core->gil.interval()) / interp::second;
}

Status set_switch_interval(Context& cx, double seconds) {
    constexpr double longest = 1e6;  // in seconds
    constexpr Size microseconds_in_second = interp::second / interp::microsecond;
    if (!(seconds > 0)) return raise<ValueError>(cx, "switch interval must be strictly positive");
    const Size microseconds = __builtin_llround(__builtin_fmin(seconds, longest) * microseconds_in_second);
    cx.interpreter.core->gil.set_interval(microseconds * interp::microsecond);
    return ok;
}

Status set_digit_limit(Context& cx, int digits) {
    if (digits != 0 && digits < IntDigitLimit::lowest)
        return raise<ValueError>(cx, "maxdigits must be 0 or larger than {}", IntDigitLimit::lowest);
    cx.interpreter.state<IntDigitLimit>().digits = digits;
    return ok;
}

New<Str> intern_text(Context& cx, Str& text) {
    if (!is_exactly<Str>(text)) return raise<TypeError>(cx, "can't intern subclass of string");
    return intern(cx, text);
}

// A value whose references are not counted is given a count that it could never reach.
Size count_references(Context& /*cx*/, Value value) {
    const bool is_counted = value.is_object() && !value.object().immortal();
    return is_counted ? value.object().count : INT32_MAX;
}

// `__sizeof__` leaves out what the heap keeps in front of the object.
New<> size_of(Context& cx, Value value, Value fallback) {
    const Value method = type_of(value).lookup(cx, "__sizeof__"_name);
    New<> outcome = call_found(cx, method.or_none(), value);
    if (outcome.failed() && !fallback.empty() && catch_error<TypeError>(cx)) return fallback;
    const Ref<> answer = TRY(outcome);
    const Ref<> size = TRY(to_index(cx, answer));
    return binary_op(cx, BinaryOp::add, size, Value::small(type_of(value).prefix_size));
}

void define_hooks(ModuleBuilder& module) {
    module.function("displayhook(object, /)", display);
    module.alias("__displayhook__", "displayhook");
    module.function("breakpointhook(*args, **kws)", enter_debugger);
    module.alias("__breakpointhook__", "breakpointhook");
    // No hook can be added, so there is nobody to tell.
    module.function("audit(event, /, *args)", [](Context&, Str&, Values) {});
    module.function("addaudithook(hook)", refuse_audit_hook);
    module.function("settrace(function, /)", set_tracer<&Tracers::trace>);
    module.function("setprofile(function, /)", set_tracer<&Tracers::profile>);
    module.function("call_tracing(func, args, /)", call_with_tracing);
    module.function("gettrace()", get_tracer<&Tracers::trace>);
    module.function("getprofile()", get_tracer<&Tracers::profile>);
    module.function("set_asyncgen_hooks(firstiter=<absent>, finalizer=<absent>)", set_generator_hooks);
    module.function("get_asyncgen_hooks()", get_generator_hooks);
}

void define_running(ModuleBuilder& module) {
    module.function("exit(status=None, /)", raise_exit);
    module.function("exception()", [](Context& cx) { return handled_exception(cx); });
    module.function("exc_info()", [](Context& cx) { return describe_exception(cx, cx); });
    module.function("_getframe(depth=0, /)", frame_at_depth);
    module.function("_current_frames()", of_each_task<describe_frame>);
    module.function("_current_exceptions()", of_each_task<describe_exception>);
    module.function("is_finalizing()", [](Context& cx) { return cx.interpreter.state<ExitFunctions>().finalizing; });
}

void define_settings(ModuleBuilder& module) {
    module.function("get_coroutine_origin_tracking_depth()", [](Context& cx) { return cx.origin_depth; });
    module.function("set_coroutine_origin_tracking_depth(depth)", set_origin_depth);
    module.function("getrecursionlimit()", [](Context& cx) { return cx.interpreter.recursion_limit; });
    module.function("setrecursionlimit(limit, /)", set_recursion_limit);
    module.function("getswitchinterval()", get_switch_interval);
    module.function("setswitchinterval(interval, /)", set_switch_interval);
    module.function("get_int_max_str_digits()",
                    [](Context& cx) { return cx.interpreter.state<IntDigitLimit>().digits; });
    module.function("set_int_max_str_digits(maxdigits)", set_digit_limit);
    module.function("getdefaultencoding()", [](Context&) { return "utf-8"; });
    module.function("getfilesystemencoding()", [](Context&) { return "utf-8"; });
    module.function("getfilesystemencodeerrors()", [](Context&) { return "surrogateescape"; });
}

void define_functions(ModuleBuilder& module) {
    define_hooks(module);
    define_running(module);
    define_settings(module);
    module.function("intern(string, /)", intern_text);
    module.function("getrefcount(object, /)", count_references);
    module.function("getsizeof(object, default=<absent>)", size_of);
}

void define_hook_pair(TypeBuilder& type) { define_struct_sequence(type, "firstiter finalizer", {}, Constructible::no); }

const BuiltinType<GeneratorHookPair, StructSequence> hook_pair_type{"asyncgen_hooks", type_for<Tuple>,
                                                                    define_hook_pair};
const BuiltinModule functions{"sys", define_functions};

}  // namespace
}  // namespace skerry::py
