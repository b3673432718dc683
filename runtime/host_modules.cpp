#include "runtime/host_modules.hpp"

#include <typeindex>

#include "eval/object/binding/word_list.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/closure.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "runtime/gate.hpp"
#include "runtime/values.hpp"

namespace skerry::detail {
namespace {

using py::Context;
using py::New;
using py::Ref;
using py::Status;

// The stack that a host function has to itself, beyond the margin that all native code has.
constexpr std::ptrdiff_t host_stack = 128 << 10;

Status require_host_stack(Context& cx) {
    const std::ptrdiff_t left =
        static_cast<char*>(__builtin_frame_address(0)) - static_cast<const char*>(cx.stack_limit);
    if (left < host_stack) return py::RecursionGuard::raise_too_deep(cx, " while calling the host");
    return py::ok;
}

// Destructors are the host's code too.
template <class Owned>
void release_in(py::ObjectSpace& interpreter, Owned& owned) {
    const InHostCode in_host(*interpreter.current);
    owned = {};
}

struct HostFunction : py::Object {
    ~HostFunction() { release_in(py::interpreter_of(*this), function); }

    SharedFunction function;
};
// These are laid out as a HostFunction, and bind to an instance.
struct HostMethod;
struct HostInitializer;

struct HostObject : py::Object {
    ~HostObject() { release_in(py::interpreter_of(*this), instance); }

    Instance instance{};
};

// What an interpreter has made for the host's C++ types: their Python classes, and its skerry::Local objects.
struct OwnState {
    ~OwnState() {
        if (owner != nullptr) release_in(*owner, locals);
    }

    std::map<std::type_index, Ref<py::Type>> classes;
    std::map<std::type_index, std::shared_ptr<void>> locals;
    py::ObjectSpace* owner = nullptr;
};

void* local_for(Context& cx, const Function& function) {
    auto& own = cx.interpreter.state<OwnState>();
    own.owner = &cx.interpreter;
    std::shared_ptr<void>& state = own.locals[*function.local_type];
    if (state == nullptr) state = function.make_local();
    return state.get();
}

bool is_binary_operator(std::string_view name) {
    constexpr std::string_view comparisons = "eq ne lt le gt ge";
    constexpr std::string_view arithmetic =
        "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor";
    constexpr std::string_view mark = "__";
    if (name.size() <= 2 * mark.size() || !name.starts_with(mark) || !name.ends_with(mark)) return false;
    const std::string_view stem = name.substr(mark.size(), name.size() - 2 * mark.size());
    if (py::lists_word(comparisons, stem) || py::lists_word(arithmetic, stem)) return true;
    const bool is_reflected_or_in_place = stem.starts_with('r') || stem.starts_with('i');
    return is_reflected_or_in_place && py::lists_word(arithmetic, stem.substr(1));
}

// One call of a host's function.
class Invocation {
public:
    // `hidden` is how many of the arguments the Python caller did not write.
    Invocation(Context& cx, const Function& function, py::Size hidden)
        : cx_(cx), function_(function), hidden_(hidden) {}

    Status perform(const py::Args& args, Value& result) {
        const auto count = static_cast<py::Size>(function_.levels.size());
        const bool has_keywords = args.keywords != nullptr && args.keywords->size > 0;
        if (has_keywords || args.count != count) return refuse(args, has_keywords);
        TRY(require_host_stack(cx_));
        constexpr std::size_t most_on_stack = 3;
        Value few[most_on_stack];
        std::vector<Value> many(count > std::ssize(few) ? count : 0);
        Value* const values = many.empty() ? few : many.data();
        for (py::Size index = 0; index < count; ++index) {
            if (!from_python(cx_, args.values[index], function_.levels[index], values[index]).failed()) continue;
            call_.converting = index + 1;
            return py::Raised{};
        }
        call_.arguments = values;
        run(result);
        if (failure_ != nullptr) return raise_from_host(cx_, failure_, place_of_failure());
        if (cx_.killed) return py::raise_killed(cx_);
        return py::ok;
    }

    // After a failure. If an operator's method cannot take the other operand, this drops the error, so that Python can
    // try that operand's own method. Data that holds a cycle is of no type that it takes.
    bool declines_operand() {
        constexpr std::size_t other_operand = 2;
        if (hidden_ == 0 || call_.converting != other_operand || !is_binary_operator(function_.name)) return false;
        return py::catch_error<py::TypeError>(cx_) || py::catch_error<py::RecursionError>(cx_);
    }

private:
    void run(Value& result) {
        const auto call = [&] { result = function_.run(call_); };
        {
            const InHostCode in_host(cx_);
            if (function_.local_type != nullptr) attempt([&] { call_.local = local_for(cx_, function_); });
            if (failure_ == nullptr && !function_.releases_gil) attempt(call);
        }
        if (failure_ == nullptr && function_.releases_gil) run_host_aside(cx_, [&] { attempt(call); });
    }
    void attempt(auto step) {
        try {
            step();
        } catch (...) {
            failure_ = std::current_exception();
        }
    }
    py::Raised refuse(const py::Args& args, bool has_keywords) {
        const std::string_view name = function_.name;
        if (has_keywords) return py::raise<py::TypeError>(cx_, "{}() takes no keyword arguments", name);
        const py::Size wanted = std::ssize(function_.levels) - hidden_;
        return py::raise<py::TypeError>(cx_, "{}() takes {} argument{} ({} given)", name, wanted,
                                        wanted == 1 ? "" : "s", args.count - hidden_);
    }
    [[nodiscard]] std::string place_of_failure() const {
        if (call_.converting == 0) return {};
        const py::Size place = static_cast<py::Size>(call_.converting) - hidden_;
        if (place == 0) return function_.name + "() self: ";
        return function_.name + "() argument " + std::to_string(place) + ": ";
    }

    Context& cx_;
    const Function& function_;
    const py::Size hidden_;
    Function::Call call_{nullptr, nullptr};
    std::exception_ptr failure_;
};

template <int hidden>
New<> call_host(Context& cx, py::Value self, const py::Args& args) {
    Value result;
    Invocation invocation(cx, *self.as<HostFunction>().function, hidden);
    if (!invocation.perform(args, result).failed()) return into_python(cx, result);
    if (invocation.declines_operand()) return py::not_implemented;
    return py::Raised{};
}

New<> initialize(Context& cx, py::Value self, const py::Args& args) {
    const Function& constructor = *self.as<HostFunction>().function;
    if (args.count == 0 || !py::is<HostObject>(args.values[0]))
        return py::raise<py::TypeError>(cx, "{}.__init__() needs an instance", std::string_view(constructor.name));
    Value made;
    TRY(Invocation(cx, constructor, 0).perform(args.without_first(), made));
    std::swap(args.values[0].as<HostObject>().instance, std::get<Instance>(made.data));
    release_in(cx.interpreter, made);
    return py::none;
}

std::string_view name_of_function(Context& /*cx*/, HostFunction& self) { return self.function->name; }

New<py::Str> represent_function(Context& cx, py::Value self) {
    return py::format_str(cx, "<host function {}>", name_of_function(cx, self.as<HostFunction>()));
}

New<> bind_to_instance(Context& cx, py::Value self, py::Value instance, py::Value /*owner*/) {
    if (instance.empty()) return self;
    return py::make_bound_method(cx, self, instance);
}

py::Raised refuse_creation(Context& cx, py::Value self, const py::Args& /*args*/) {
    return py::raise<py::TypeError>(cx, "only the host can create '{}' instances", py::type_name(self));
}

using CallSlot = New<> (*)(Context&, py::Value, const py::Args&);

template <CallSlot call>
void define_function(py::TypeBuilder& type) {
    type.slots.call = call;
    type.property("__name__", name_of_function);
    type.property("__qualname__", name_of_function);
    type.slots.repr = represent_function;
}

template <CallSlot call>
void define_method(py::TypeBuilder& type) {
    define_function<call>(type);
    type.flags(py::Type::binds_as_method);
    type.slots.descriptor_get = bind_to_instance;
}

void define_object(py::TypeBuilder& type) {
    type.flags(py::Type::subclassable | py::Type::weakly_referenceable);
    type.blank_constructor<HostObject>();
    type.method("__init__(*args, **kwargs)", refuse_creation);
}

const py::BuiltinType<HostFunction> function_type{"host_function", define_function<call_host<0>>};
const py::BuiltinType<HostMethod, HostFunction> method_type{"host_method", define_method<call_host<1>>};
const py::BuiltinType<HostInitializer, HostFunction> initializer_type{"host_initializer", define_method<initialize>};
const py::BuiltinType<HostObject> object_type{"host_object", define_object};

template <class Kind>
New<> wrap_as(Context& cx, SharedFunction function) {
    if (function == nullptr) return py::none;
    Ref<HostFunction> made = TRY(py::make_as<HostFunction>(cx, py::type_for<Kind>));
    made->function = std::move(function);
    return made;
}

// Passes on a failure to make the value.
Status add_entry(Context& cx, py::Dict& target, std::string_view name, New<> made) {
    const Ref<> value = TRY(made);
    const Ref<py::Str> key = TRY(py::intern(cx, name));
    return target.set(cx, key, value);
}

New<> make_property(Context& cx, const SharedFunction& getter, const SharedFunction& setter) {
    const Ref<> get = TRY(wrap_as<HostMethod>(cx, getter));
    const Ref<> set = TRY(wrap_as<HostMethod>(cx, setter));
    return py::call(cx, py::type_for<py::Property>, get, set);
}

New<py::Dict> namespace_of_class(Context& cx, const Module& module, const Class& described) {
    Ref<py::Dict> contents = TRY(py::make<py::Dict>(cx));
    const auto add = [&](std::string_view name, New<> made) { return add_entry(cx, *contents, name, std::move(made)); };
    TRY(add("__module__", py::make_str(cx, Access::name_of(module))));
    TRY(add("__slots__", py::empty_tuple()));
    if (described.constructor != nullptr) TRY(add("__init__", wrap_as<HostInitializer>(cx, described.constructor)));
    for (const SharedFunction& method : described.methods) TRY(add(method->name, wrap_as<HostMethod>(cx, method)));
    for (const auto& [getter, setter] : described.fields) TRY(add(getter->name, make_property(cx, getter, setter)));
    return contents;
}

// Each interpreter makes its own class on first use.
New<py::Type> class_for(Context& cx, const Module& module, const Class& described) {
    Ref<py::Type>& kept = cx.interpreter.state<OwnState>().classes[*described.type];
    if (!kept.empty()) return kept;
    const Ref<py::Dict> contents = TRY(namespace_of_class(cx, module, described));
    const Ref<py::Str> name = TRY(py::make_str(cx, described.name));
    const Ref<py::Tuple> bases = TRY(py::tuple_of(cx, py::type_for<HostObject>));
    const Ref<> made = TRY(py::create_class(cx, py::type_for<py::Type>, *name, *bases, *contents));
    kept = made.as<py::Type>();
    return kept;
}

New<> build_module(Context& cx, py::Str& name, const Module& described) {
    Ref<py::Module> module = TRY(py::make_module(cx, name));
    for (const auto& [key, value] : Access::members_of(described))
        TRY(add_entry(cx, module->dict(), key, into_python(cx, value)));
    for (const Class& each : Access::classes_of(described))
        TRY(add_entry(cx, module->dict(), each.name, class_for(cx, described, each)));
    return module;
}

// The module's latest binding of the type, or null.
const Class* find_class(const Module& module, const std::type_info& type) {
    const Class* found = nullptr;
    for (const Class& candidate : Access::classes_of(module)) {
        if (*candidate.type == type) found = &candidate;
    }
    return found;
}

}  // namespace

void ModuleShelf::add(const Module& module) {
    const auto copy = std::make_shared<const Module>(module);
    const std::lock_guard lock(mutex_);
    modules_.push_back(copy);
}

New<> HostImporter::find(Context& cx, py::Str& name) const {
    const std::string text = py::lossless_utf8(name);
    const auto described = shelf->find([&](const Module& each) { return Access::name_of(each) == text; });
    if (described != nullptr) return build_module(cx, name, *described);
    if (!loader_) return py::Value();
    TRY(require_host_stack(cx));
    std::optional<std::string> source;
    std::exception_ptr failure;
    try {
        const InHostCode in_host(cx);
        source = loader_(text);
    } catch (...) {
        failure = std::current_exception();
    }
    if (failure != nullptr) return raise_from_host(cx, failure);
    if (!source) return py::Value();
    return py::make_bytes(cx, *source);
}

New<> wrap_function(Context& cx, SharedFunction function) { return wrap_as<HostFunction>(cx, std::move(function)); }

New<> wrap_instance(Context& cx, const Instance& instance) {
    if (instance.object == nullptr) return py::none;
    const auto& importer = static_cast<const HostImporter&>(*py::configuration_of(cx).importer);
    const Class* described = nullptr;
    const auto module = importer.shelf->find([&](const Module& each) {
        described = find_class(each, *instance.type);
        return described != nullptr;
    });
    if (module == nullptr) {
        return py::raise<py::TypeError>(cx, "no module binds the C++ type {}, and it has no skerry::Convert",
                                        std::string_view(name_of_type(*instance.type)));
    }
    const Ref<py::Type> type = TRY(class_for(cx, *module, *described));
    Ref<HostObject> made = TRY(py::make_as<HostObject>(cx, *type));
    made->instance = instance;
    return made;
}

const Instance* instance_in(py::Value value) {
    const auto* wrapper = py::cast<HostObject>(value);
    return wrapper != nullptr && wrapper->instance.object != nullptr ? &wrapper->instance : nullptr;
}

}  // namespace skerry::detail
