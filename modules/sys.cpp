#include <cfloat>

#include "eval/object/binding/publication.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/frames/generator.hpp"
#include "eval/vm/frames/tracing.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

template <NameLiteral name, NameLiteral fields>
struct Record {
    static inline const BuiltinType<Record, StructSequence> definition{
        name.text, type_for<Tuple>,
        [](TypeBuilder& type) { define_struct_sequence(type, fields.text, {}, Constructible::no); }};
    static New<> of(Context& cx, auto&&... values) {
        static_cast<void>(&definition);
        return pack_struct_sequence<Record>(cx, values...);
    }
};
using Version = Record<"sys.version_info", "major minor micro releaselevel serial">;

New<List> list_of_names(Context& cx, const std::vector<std::string>& texts) {
    Ref<List> list = TRY(make<List>(cx));
    for (const std::string& text : texts) TRY(list->append(cx, TRY(decode_file_name(cx, text))));
    return list;
}

New<> flags_for(Context& cx, const Flags& flags) {
    return Record<"sys.flags",
                  "debug inspect interactive optimize dont_write_bytecode no_user_site no_site ignore_environment "
                  "verbose bytes_warning quiet "
                  "hash_randomization isolated dev_mode utf8_mode warn_default_encoding safe_path int_max_str_digits">::
        of(cx, 0, +flags.inspect, +flags.inspect, flags.optimize, 1, +flags.no_user_site, +flags.no_site,
           +flags.ignore_environment, 0, 0, +flags.quiet, 1, +flags.isolated, flags.dev_mode, 1, 0, flags.safe_path,
           flags.max_str_digits);
}

Status initialize(Context& cx, Module& module) {
    const Configuration& configuration = configuration_of(cx);
    const auto set = [&](Str& name, New<> value) -> Status { return module.dict().set(cx, name, TRY(value)); };
    TRY(set("modules"_name, cx.interpreter.modules));
    TRY(set("argv"_name, list_of_names(cx, configuration.argv)));
    TRY(set("orig_argv"_name, list_of_names(cx, configuration.original_argv)));
    TRY(set("path"_name, list_of_names(cx, configuration.path)));
    TRY(set("warnoptions"_name, list_of_names(cx, configuration.warn_options)));
    TRY(set("flags"_name, flags_for(cx, configuration.flags)));
    TRY(set("builtin_module_names"_name, tuple_from(cx, builtin_module_names())));
    TRY(set("_stdlib_dir"_name, decode_file_name(cx, configuration.standard_library)));
    for (Str* name : {&"executable"_name, &"_base_executable"_name})
        TRY(set(*name, decode_file_name(cx, configuration.executable)));
    const std::string_view library = configuration.standard_library, prefix = library.substr(0, library.rfind("/lib/"));
    for (Str* name : {&"prefix"_name, &"exec_prefix"_name, &"base_prefix"_name, &"base_exec_prefix"_name})
        TRY(set(*name, decode_file_name(cx, prefix)));
    const Ref<Dict> options = TRY(make<Dict>(cx));
    for (const std::string_view option : configuration.x_options) {
        const std::size_t sign = option.find('=');
        TRY(options->set(cx, TRY(decode_file_name(cx, option.substr(0, sign))),
                         sign == std::string_view::npos ? Ref<>(true_value)
                                                        : Ref<>(TRY(decode_file_name(cx, option.substr(sign + 1))))));
    }
    TRY(set("_xoptions"_name, options));
    const Ref<> implementation = TRY(make_namespace(cx));
    TRY(set_attribute(cx, implementation, "name"_name, "skerry"_name));
    TRY(set_attribute(cx, implementation, "cache_tag"_name, "skerry-311"_name));
    TRY(set_attribute(cx, implementation, "version"_name, TRY(Version::of(cx, 0, 1, 0, "final", 0))));
    TRY(set_attribute(cx, implementation, "hexversion"_name, Value::small(0x000100f0)));
    TRY(set("implementation"_name, implementation));
    const std::pair<Str*, Str*> names[] = {
        {&"stdin"_name, &"__stdin__"_name}, {&"stdout"_name, &"__stdout__"_name}, {&"stderr"_name, &"__stderr__"_name}};
    for (int descriptor = 0; descriptor < 3; ++descriptor) {
        const Ref<> stream = TRY(open_standard_stream(cx, descriptor));
        TRY(set(*names[descriptor].first, stream));
        TRY(set(*names[descriptor].second, stream));
    }
    return ok;
}

// The import system's lists appear when they are first asked for, which attaches importlib.
New<> find_lazily(Context& cx, Str& name) {
    if (name.equals("meta_path") || name.equals("path_hooks") || name.equals("path_importer_cache"))
        TRY(import_module(cx, "importlib"));
    if (name.equals("stdlib_module_names")) return import_attribute(cx, "_skerry.module_names", "NAMES");
    Ref<> value = TRY(find_sys_attribute(cx, name));
    return value.empty() ? raise<AttributeError>(cx, "module 'sys' has no attribute '{}'", name) : New<>(value);
}

Status display(Context& cx, Value value) {
    if (value.is_none()) return ok;
    TRY(cx.interpreter.builtins->set(cx, "_"_name, none));
    TRY(call(cx, TRY(find_builtin(cx, "print"_name)), TRY(to_repr(cx, value))));
    return cx.interpreter.builtins->set(cx, "_"_name, value);
}

template <Ref<> Tracers::*which>
void set_tracer(Context& cx, Value function) {
    cx.state<Tracers>().*which = function.unless_none();
    update_tracing(cx);
}

Status set_generator_hooks(Context& cx, Value first_iteration, Value finalizer) {
    auto& hooks = cx.state<AsyncGeneratorHooks>();
    for (const auto& [given, hook] :
         {std::pair(first_iteration, &hooks.first_iteration), std::pair(finalizer, &hooks.finalizer)}) {
        if (!given.unless_none().empty() && !is_callable(given))
            return raise<TypeError>(cx, "callable expected, got {}", type_name(given));
        if (!given.empty()) *hook = given.unless_none();
    }
    return ok;
}

New<Tuple> describe_exception(Context& cx, Value exception) {
    const BaseException* error = cast<BaseException>(exception);
    return error == nullptr ? tuple_of(cx, none, none, none)
                            : tuple_of(cx, error->type, error, error->traceback.or_none());
}

// What each task is running, or the exception that it is handling.
template <bool exceptions>
New<> of_each_task(Context& cx) {
    std::vector<PythonTask*> tasks;
    PythonInterpreter::of(cx).for_each_task(
        [&](interp::Task& task) { tasks.push_back(&static_cast<PythonTask&>(task)); });
    Ref<Dict> frames = TRY(make<Dict>(cx));
    for (const PythonTask* task : tasks) {
        if (task->context != nullptr && task->context->frame != nullptr)
            TRY(frames->set(cx, TRY(make_int(cx, task->identity)),
                            TRY(exceptions ? New<>(describe_exception(cx, handled_exception(*task->context)))
                                           : New<>(frame_object(cx, *task->context->frame)))));
    }
    return frames;
}

void add_constants(ModuleBuilder& module) {
    Context& cx = module.cx;
    module.constant("version", "3.11.2 (main, Jan 01 2026, 00:00:00) [Skerry 0.1.0]");
    module.add("version_info", Version::of(cx, 3, 11, 2, "final", 0));
    module.constant("hexversion", 0x030b02f0);
    module.constant("api_version", 1013);
    module.constant("platform", "linux");
    module.constant("platlibdir", "lib");
    module.constant("abiflags", "");
    module.constant("_framework", "");
    module.constant("_home", none);
    module.add("_git", pack(cx, "Skerry", "", ""));
    module.constant("copyright", "The authors of Skerry. Its standard library is the Python Software Foundation's.");
    module.constant("byteorder", "little");
    module.constant("maxsize", INT64_MAX);
    module.constant("maxunicode", 0x10ffff);
    module.constant("float_repr_style", "short");
    module.constant("dont_write_bytecode", true);
    module.constant("pycache_prefix", none);
    module.add(
        "float_info",
        Record<"sys.float_info", "max max_exp max_10_exp min min_exp min_10_exp dig mant_dig epsilon radix rounds">::of(
            cx, DBL_MAX, DBL_MAX_EXP, DBL_MAX_10_EXP, DBL_MIN, DBL_MIN_EXP, DBL_MIN_10_EXP, DBL_DIG, DBL_MANT_DIG,
            DBL_EPSILON, FLT_RADIX, 1));
    module.add(
        "int_info",
        Record<"sys.int_info", "bits_per_digit sizeof_digit default_max_str_digits str_digits_check_threshold">::of(
            cx, limb_bits, sizeof(Limb), IntDigitLimit::standard, IntDigitLimit::lowest));
    module.add("hash_info",
               Record<"sys.hash_info", "width modulus inf nan imag algorithm hash_bits seed_bits cutoff">::of(
                   cx, 64, hash_modulus, 314159, 0, 1000003, "fold", 64, 128, 0));
    module.add("thread_info", Record<"sys.thread_info", "name lock version">::of(cx, "pthread", none, none));
}

const BuiltinModule sys_definition{
    "sys", [](ModuleBuilder& module) {
        add_constants(module);
        module.on_import(initialize);
        module.function("__getattr__(name, /)", find_lazily);
        module.function("displayhook(object, /)", display);
        module.alias("__displayhook__", "displayhook");
        module.function("breakpointhook(*args, **kws)", [](Context& cx, const Args& args) -> New<> {
            const Ref<> hook = TRY(call(cx, TRY(import_attribute(cx, "_skerry.breakpoint", "find_hook"))));
            return hook.is_none() ? New<>(none) : call_with(cx, hook, args);
        });
        module.alias("__breakpointhook__", "breakpointhook");
        module.function("exit(status=None, /)", [](Context& cx, Value status) {
            const bool is_wrapped = is_exactly<Tuple>(status) && status.as<Tuple>().size == 1;
            return raise_with(cx, type_for<SystemExit>, is_wrapped ? status.as<Tuple>()[0] : status.unless_none());
        });
        module.function("exception()", [](Context& cx) { return handled_exception(cx); });
        module.function("exc_info()", [](Context& cx) { return describe_exception(cx, handled_exception(cx)); });
        module.function("_getframe(depth=0, /)", [](Context& cx, int depth) -> New<> {
            Frame* frame = cx.frame;
            for (; frame != nullptr && depth > 0; --depth) frame = frame->back;
            return frame == nullptr ? raise<ValueError>(cx, "call stack is not deep enough")
                                    : New<>(frame_object(cx, *frame));
        });
        module.function("_current_frames()", of_each_task<false>);
        module.function("_current_exceptions()", of_each_task<true>);
        module.function("get_coroutine_origin_tracking_depth()", [](Context& cx) { return cx.origin_depth; });
        module.function("set_coroutine_origin_tracking_depth(depth)", [](Context& cx, int depth) -> Status {
            if (depth < 0) return raise<ValueError>(cx, "depth must be >= 0");
            cx.origin_depth = depth;
            return ok;
        });
        module.function("getrecursionlimit()", [](Context& cx) { return cx.interpreter.recursion_limit; });
        module.function("setrecursionlimit(limit, /)", [](Context& cx, int limit) -> Status {
            if (limit < 1) return raise<ValueError>(cx, "recursion limit must be greater or equal than 1");
            if (limit <= cx.depth)
                return raise<RecursionError>(
                    cx, "cannot set the recursion limit to {} at the recursion depth {}: the limit is too low", limit,
                    cx.depth);
            cx.interpreter.recursion_limit = limit;
            return ok;
        });
        module.function("getswitchinterval()", [](Context& cx) {
            return static_cast<double>(cx.interpreter.core->gil.interval()) / interp::second;
        });
        module.function("setswitchinterval(interval, /)", [](Context& cx, double seconds) -> Status {
            if (!(seconds > 0)) return raise<ValueError>(cx, "switch interval must be strictly positive");
            cx.interpreter.core->gil.set_interval(__builtin_llround(__builtin_fmin(seconds, 1e6) * 1e6) *
                                                  interp::microsecond);
            return ok;
        });
        module.function("get_int_max_str_digits()",
                        [](Context& cx) { return cx.interpreter.state<IntDigitLimit>().digits; });
        module.function("set_int_max_str_digits(maxdigits)", [](Context& cx, int digits) -> Status {
            if (digits != 0 && digits < IntDigitLimit::lowest)
                return raise<ValueError>(cx, "maxdigits must be 0 or larger than {}", IntDigitLimit::lowest);
            cx.interpreter.state<IntDigitLimit>().digits = digits;
            return ok;
        });
        module.function("intern(string, /)", [](Context& cx, Str& text) {
            return is_exactly<Str>(text) ? intern(cx, text) : raise<TypeError>(cx, "can't intern subclass of string");
        });
        module.function("getrefcount(object, /)", [](Context&, Value value) {
            return value.is_object() && !value.object().immortal() ? value.object().count : INT32_MAX;
        });
        module.function("getsizeof(object, default=<absent>)", [](Context& cx, Value value, Value fallback) -> New<> {
            New<> size = call_found(cx, type_of(value).lookup(cx, "__sizeof__"_name).or_none(), value);
            if (size.failed() && !fallback.empty() && catch_error<TypeError>(cx)) return fallback;
            return binary_op(cx, BinaryOp::add, TRY(to_index(cx, TRY(size))), Value::small(type_of(value).prefix_size));
        });
        module.function("getdefaultencoding()", [](Context&) { return "utf-8"; });
        module.function("getfilesystemencoding()", [](Context&) { return "utf-8"; });
        module.function("getfilesystemencodeerrors()", [](Context&) { return "surrogateescape"; });
        module.function("is_finalizing()",
                        [](Context& cx) { return cx.interpreter.state<ExitFunctions>().finalizing; });
        // No hook can be added, so there is nobody to tell.
        module.function("audit(event, /, *args)", [](Context&, Str&, Values) {});
        module.function("addaudithook(hook)", [](Context& cx, Value) {
            return raise<NotImplementedError>(cx, "audit hooks are not supported");
        });
        module.function("settrace(function, /)", set_tracer<&Tracers::trace>);
        module.function("setprofile(function, /)", set_tracer<&Tracers::profile>);
        module.function("gettrace()", [](Context& cx) { return Value(cx.state<Tracers>().trace); });
        module.function("getprofile()", [](Context& cx) { return Value(cx.state<Tracers>().profile); });
        module.function("set_asyncgen_hooks(firstiter=<absent>, finalizer=<absent>)", set_generator_hooks);
        module.function("get_asyncgen_hooks()", [](Context& cx) {
            return Record<"asyncgen_hooks", "firstiter finalizer">::of(
                cx, cx.state<AsyncGeneratorHooks>().first_iteration, cx.state<AsyncGeneratorHooks>().finalizer);
        });
    }};

const BuiltinModule atexit_module{
    "atexit", [](ModuleBuilder& module) {
        module.function("register(func, /, *args, **kwargs)",
                        [](Context& cx, Value function, Values arguments, Keywords keywords) -> New<> {
                            if (!is_callable(function))
                                return raise<TypeError>(cx, "the first argument must be callable");
                            TRY(cx.interpreter.state<ExitFunctions>().entries.push(
                                cx, TRY(pack(cx, function, tuple_from(cx, arguments), keywords.dict))));
                            return function;
                        });
        module.function("unregister(func, /)", [](Context& cx, Value function) -> Status {
            Vector<Ref<Tuple>>& entries = cx.interpreter.state<ExitFunctions>().entries;
            Vector<Ref<Tuple>> kept;
            for (Size index = 0; index < entries.size(); ++index) {
                if (const Ref<Tuple> entry = entries[index]; !TRY(same_or_equal(cx, (*entry)[0], function)))
                    TRY(kept.push(cx, entry));
            }
            entries.swap(kept);
            return ok;
        });
        module.function("_run_exitfuncs()", run_exit_functions);
        module.function("_clear()", [](Context& cx) { cx.interpreter.state<ExitFunctions>().entries.clear(); });
        module.function("_ncallbacks()",
                        [](Context& cx) { return cx.interpreter.state<ExitFunctions>().entries.size(); });
    }};

}  // namespace
}  // namespace skerry::py
