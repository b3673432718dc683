#include "runtime/binding/invocation.hpp"

#include <typeindex>

#include "eval/object/binding/word_list.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/scalar.hpp"
#include "runtime/binding/borrowers.hpp"
#include "runtime/binding/functions.hpp"
#include "runtime/binding/modules.hpp"
#include "runtime/binding/signatures.hpp"
#include "runtime/values.hpp"

namespace skerry::detail {
namespace {

using py::Context;
using py::New;
using py::Ref;
using py::Status;
using py::operator""_name;  // NOLINT(misc-unused-using-decls): it misses literals

// An interpreter's skerry::Local objects.
struct Locals {
    ~Locals() {
        if (owner != nullptr) release_in(*owner, by_type);
    }

    std::map<std::type_index, std::shared_ptr<void>> by_type;
    py::ObjectSpace* owner = nullptr;
};

void* local_for(Context& cx, const Parameter& parameter) {
    auto& locals = cx.interpreter.state<Locals>();
    locals.owner = &cx.interpreter;
    std::shared_ptr<void>& state = locals.by_type[*parameter.type];
    if (state == nullptr) state = parameter.make_local();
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

// If such a method cannot take the other operand, Python is to try that operand's own method.
bool is_operator(const Function& function) { return function.hidden() > 0 && is_binary_operator(function.name); }

// Buffers.

// Formats of one family differ only in the size of an item.
std::string_view family_of(char format) {
    for (const std::string_view family : {"bhilqn", "BHILQN", "fd", "?"}) {
        if (family.find(format) != std::string_view::npos) return family;
    }
    return {};
}

bool has_items_for(const py::BufferInfo& info, char wanted) {
    std::string_view format = info.format;
    // Skerry runs on little-endian machines only.
    if (format.starts_with('@') || format.starts_with('=') || format.starts_with('<')) format.remove_prefix(1);
    if (format.size() != 1 || info.item_size != py::scalar_size(wanted)) return false;
    return family_of(format[0]) == family_of(wanted) || (format[0] == 'c' && wanted == 'B');
}

std::string buffer_of(std::string_view format) { return "a buffer of '" + std::string(format) + "' items"; }

void check_buffer(const py::BufferInfo& info, const Parameter& parameter) {
    const auto refuse = [&](const std::string& found) {
        throw Error("TypeError", "expected " + buffer_of({&parameter.format, 1}) + ", not " + found);
    };
    if (!has_items_for(info, parameter.format)) refuse(buffer_of(info.format));
    if (info.read_only && !parameter.is_const) throw Error("TypeError", "the buffer is read-only");
    const auto count = static_cast<std::size_t>(info.size / info.item_size);
    if (parameter.extent != std::dynamic_extent && count != parameter.extent) {
        throw Error("TypeError",
                    "expected " + std::to_string(parameter.extent) + " items, not " + std::to_string(count));
    }
    const bool is_aligned = count == 0 || reinterpret_cast<std::uintptr_t>(info.data) % info.item_size == 0;
    if (!is_aligned) throw Error("ValueError", "the buffer is not aligned for its items");
}

// Rules an overload out with no exception. When `is_strict`, no number may change its type.
bool may_fit(Context& cx, py::Value argument, const Parameter& parameter, bool is_strict) {
    const Enumerator* const member = enumerator_in(cx, argument);
    const bool is_integer = py::is_int(argument) && !(is_strict && (argument.is_bool() || member != nullptr));
    switch (parameter.passing) {
        case Passing::integer: return is_integer;
        case Passing::real: return py::is_float(argument) || (!is_strict && is_integer);
        case Passing::truth: return argument.is_bool();
        case Passing::enumerator: return member != nullptr && *member->type == *parameter.type;
        case Passing::text: return py::is<py::Str>(argument);
        case Passing::span: return py::has_buffer(argument);
        case Passing::value: return true;
        default: break;
    }
    if (argument.is_none()) return parameter.passing == Passing::pointer;
    HostObject* const wrapper = host_object_in(argument);
    // One that has lost its object gets an error of its own.
    return wrapper != nullptr && (!wrapper->is_at_hand() || wrapper->as(*parameter.type) != nullptr);
}

// Errors.

std::string list_signatures(Context& cx, const Function& function) {
    std::string text;
    for (const std::string& line : signatures_of(function, *catalogue_of(cx))) text += "\n  " + line;
    return text;
}

// A function that only has positions has the error that a built-in one would, with its signature in a note.
bool has_names(const Function& function) { return !function.overloads.front().names.empty(); }

py::Raised note_signature(Context& cx, const Function& function) {
    if (has_names(function) || !py::error_matches(cx, py::type_for<py::TypeError>)) return {};
    const Ref<> error = py::take_error(cx);
    const Ref<> note = TRY(py::make_str(cx, "The signature is:" + list_signatures(cx, function)));
    TRY(py::call_method(cx, error, "add_note"_name, note));
    return py::restore_error(cx, error);
}

std::string signature_in_message(Context& cx, const Function& function) {
    return has_names(function) ? ". The signature is:" + list_signatures(cx, function) : "";
}

py::Size count_keywords(const py::Args& args) { return args.keywords != nullptr ? args.keywords->size : 0; }

py::Raised refuse_all_overloads(Context& cx, const Function& function, const py::Args& args) {
    std::string given;
    for (py::Size index = static_cast<py::Size>(function.hidden()); index < args.count + count_keywords(args);
         ++index) {
        if (!given.empty()) given += ", ";
        if (index >= args.count) given += py::lossless_utf8((*args.keywords)[index - args.count].as<py::Str>()) + "=";
        given += py::lossless_utf8(py::type_name(args.values[index]));
    }
    const std::string message =
        function.name + "() cannot take (" + given + "). The signatures are:" + list_signatures(cx, function);
    return py::raise<py::TypeError>(cx, "{}", std::string_view(message));
}

// An array that is on the stack if it is short.
template <class T>
class Scratch {
public:
    explicit Scratch(std::size_t size)
        : size_(size), items_(size <= few ? reinterpret_cast<T*>(room_) : std::allocator<T>().allocate(size)) {
        std::uninitialized_default_construct_n(items_, size);
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        std::destroy_n(items_, size_);
        if (size_ > few) std::allocator<T>().deallocate(items_, size_);
    }

    T& operator[](std::size_t index) { return items_[index]; }
    T* data() { return items_; }

private:
    static constexpr std::size_t few = 6;

    std::size_t size_;
    T* items_;
    alignas(T) std::byte room_[few * sizeof(T)];
};

// One attempt to call one overload.
class Invocation {
public:
    Invocation(Context& cx, const Function& function, const Overload& overload)
        : cx_(cx),
          function_(function),
          overload_(overload),
          count_(overload.parameters.size()),
          first_slot_(overload.local != nullptr ? 1 : 0),
          arguments_(count_),
          values_(count_),
          pins_(count_),
          slots_(first_slot_ + count_) {}
    Invocation(const Invocation&) = delete;
    Invocation& operator=(const Invocation&) = delete;
    // A Value may be the last owner of an object that Python only watches.
    ~Invocation() {
        for (std::size_t index = 0; index < count_; ++index) {
            if (values_[index].find<Value::None>() == nullptr) release_in(cx_.interpreter, values_[index]);
        }
    }

    // Gives each parameter its argument, but leaves out the defaults. If it cannot, it says why.
    std::optional<std::string> arrange(const py::Args& args) {
        const auto given = static_cast<std::size_t>(args.count);
        if (overload_.names.empty()) {
            if (count_keywords(args) > 0) return "takes no keyword arguments";
            if (given != count_) return wrong_count(given);
        }
        if (given > count_ || given < function_.hidden()) return wrong_count(given);
        std::copy_n(args.values, given, arguments_.data());
        for (py::Size index = 0; index < count_keywords(args); ++index) {
            const std::string keyword = py::lossless_utf8((*args.keywords)[index].as<py::Str>());
            const auto named = std::ranges::find(overload_.names, keyword, &arg::name);
            if (named == overload_.names.end()) return "got an unexpected keyword argument '" + keyword + "'";
            Ref<>& argument = arguments_[function_.hidden() + (named - overload_.names.begin())];
            if (!argument.empty()) return "got multiple values for argument '" + keyword + "'";
            argument = args.values[args.count + index];
        }
        for (std::size_t index = given; index < count_; ++index) {
            const arg& named = name_at(index);
            if (arguments_[index].empty() && !named.fallback) return "missing required argument '" + named.name + "'";
        }
        return std::nullopt;
    }

    bool seems_to_fit(bool is_strict) {
        for (std::size_t index = 0; index < count_; ++index) {
            const py::Value argument = arguments_[index];
            if (!argument.empty() && !may_fit(cx_, argument, *overload_.parameters[index], is_strict)) return false;
        }
        return true;
    }

    New<> perform(HostObject* constructed) {
        TRY(require_host_stack(cx_));
        const bool is_for_subclass = TRY(is_of_subclass(constructed));
        for (std::size_t index = 0; index < count_; ++index) {
            if (arguments_[index].empty()) arguments_[index] = TRY(into_python(cx_, *name_at(index).fallback));
        }
        for (std::size_t index = 0; index < count_; ++index) {
            refused_ = index + 1;
            Status prepared;
            attempt([&] { prepared = prepare(index); });
            TRY(prepared);
            TRY(raise_any_failure());
        }
        HostResult result(cx_);
        Call call{slots_.data(), &result.value, {}, 0, is_for_subclass, nullptr};
        run(call);
        refused_ = call.converting == 0 ? 0 : call.converting - first_slot_;
        TRY(raise_any_failure());
        if (cx_.killed) return py::raise_killed(cx_);
        if (constructed != nullptr) {
            TRY(adopt_object(cx_, *constructed, *result.value.find<Instance>(), call.link));
            return py::none;
        }
        if (overload_.shape->result != Passing::value) return scalar_result(cx_, overload_.shape->result, call.result);
        PartsOf owners(function_, {arguments_.data(), static_cast<py::Size>(count_)});
        return into_python(cx_, result.value, &owners);
    }

    // After a failure: the argument that could not be converted, counting from 1, or zero if the function was called.
    [[nodiscard]] std::size_t refused() const { return refused_; }

private:
    struct Pin {
        py::Buffer buffer;
        Use use;
    };

    [[nodiscard]] const arg& name_at(std::size_t index) const { return overload_.names[index - function_.hidden()]; }
    [[nodiscard]] std::string wrong_count(std::size_t given) const {
        const auto hidden = static_cast<py::Size>(function_.hidden());
        const py::Size wanted = static_cast<py::Size>(count_) - hidden;
        const bool has_defaults = !overload_.names.empty() && overload_.names.back().fallback;
        return std::string("takes ") + (has_defaults ? "at most " : "") + std::to_string(wanted) +
               (wanted == 1 ? " argument (" : " arguments (") + std::to_string(static_cast<py::Size>(given) - hidden) +
               " given)";
    }
    py::Result<bool> is_of_subclass(const HostObject* constructed) {
        if (constructed == nullptr) return false;
        const PythonClass* const bound = TRY(find_class(cx_, *function_.constructs));
        return constructed->type != bound->type.get();
    }

    // It may throw, as well as raise.
    Status prepare(std::size_t index) {
        const Parameter& parameter = *overload_.parameters[index];
        const py::Value argument = arguments_[index];
        Slot& slot = slots_[first_slot_ + index];
        if (parameter.passing == Passing::span) return prepare_span(argument, parameter, pins_[index].buffer, slot);
        const bool may_be_null = parameter.passing == Passing::pointer && index >= function_.hidden();
        if (may_be_null && argument.is_none()) {
            slot.object = nullptr;
        } else if (parameter.passing == Passing::object || parameter.passing == Passing::pointer) {
            slot.object = pins_[index].use.begin(cx_, argument, *parameter.type, parameter.is_const);
        } else if (parameter.passing == Passing::owner) {
            pins_[index].use.take_over(cx_, argument, parameter, slot);
        } else {
            // One level shows a container for what it is, with no copy of all that is in it.
            const int levels = parameter.passing == Passing::value ? parameter.levels : 1;
            TRY(from_python(cx_, argument, levels, values_[index]));
            fill_slot(values_[index], parameter, slot);
        }
        return py::ok;
    }
    Status prepare_span(py::Value argument, const Parameter& parameter, py::Buffer& buffer, Slot& slot) {
        if (!py::has_buffer(argument)) {
            const std::string found = py::lossless_utf8(py::type_name(argument));
            throw Error("TypeError", "expected " + buffer_of({&parameter.format, 1}) + ", not " + found);
        }
        buffer = TRY(py::Buffer::of(cx_, argument));
        check_buffer(buffer.info(), parameter);
        const auto count = static_cast<std::size_t>(buffer.size() / buffer.info().item_size);
        slot.items = {count == 0 ? nullptr : buffer.data(), count};
        return py::ok;
    }
    static void fill_slot(const Value& value, const Parameter& parameter, Slot& slot) {
        switch (parameter.passing) {
            case Passing::integer:
                slot.integer =
                    static_cast<std::int64_t>(to_unusual_integer(value, parameter.bits, parameter.is_signed));
                break;
            case Passing::real: slot.real = Convert<double>::from(value); break;
            case Passing::truth: slot.truth = Convert<bool>::from(value); break;
            case Passing::enumerator: slot.integer = number_of_enumerator(value, *parameter.type); break;
            case Passing::text: {
                const auto& text = expect<std::string>(value, "a str");
                slot.items = {const_cast<char*>(text.data()), text.size()};
                break;
            }
            default: slot.value = &value;
        }
    }

    void run(Call& call) {
        const HostObject* const self = function_.hidden() > 0 && count_ > 0 ? host_object_in(arguments_[0]) : nullptr;
        const LinkState* const link = self != nullptr ? self->link.get() : nullptr;
        const auto call_target = [&] {
            if (overload_.is_missing)
                throw Error("RuntimeError", "the host gave an empty function for " + function_.name + "()");
            const DirectCall direct(link, function_.name);
            overload_.shape->run(overload_.target.get(), call);
        };
        {
            const InHostCode in_host(cx_);
            if (overload_.local != nullptr) attempt([&] { slots_[0].object = local_for(cx_, *overload_.local); });
            if (failure_ == nullptr && !overload_.releases_gil) attempt(call_target);
        }
        if (failure_ == nullptr && overload_.releases_gil) run_host_aside(cx_, [&] { attempt(call_target); });
    }
    void attempt(auto step) {
        try {
            step();
        } catch (...) {
            failure_ = std::current_exception();
        }
    }
    Status raise_any_failure() {
        if (failure_ == nullptr) return py::ok;
        if (refused_ == 0) return raise_from_host(cx_, failure_);
        return raise_from_host(cx_, failure_, function_.name + "() " + place_of_failure() + ": ",
                               signature_in_message(cx_, function_));
    }
    [[nodiscard]] std::string place_of_failure() const {
        if (refused_ == function_.hidden()) return "self";
        const std::string place = "argument " + std::to_string(refused_ - function_.hidden());
        return overload_.names.empty() ? place : place + " (" + name_at(refused_ - 1).name + ")";
    }

    Context& cx_;
    const Function& function_;
    const Overload& overload_;
    const std::size_t count_;
    const std::size_t first_slot_;  // a Local comes before what Python passes
    Scratch<Ref<>> arguments_;
    Scratch<Value> values_;
    Scratch<Pin> pins_;
    Scratch<Slot> slots_;
    std::size_t refused_ = 0;
    std::exception_ptr failure_;
};

// Data that holds a cycle is of no type that a function takes.
bool catch_wrong_type(Context& cx) {
    return py::catch_error<py::TypeError>(cx) || py::catch_error<py::RecursionError>(cx);
}

New<> invoke_only_overload(Context& cx, const Function& function, const py::Args& args, HostObject* constructed) {
    constexpr std::size_t other_operand = 2;
    Invocation invocation(cx, function, function.overloads.front());
    if (const std::optional<std::string> complaint = invocation.arrange(args)) {
        const std::string message = function.name + "() " + *complaint + signature_in_message(cx, function);
        static_cast<void>(py::raise<py::TypeError>(cx, "{}", std::string_view(message)));
        return note_signature(cx, function);
    }
    New<> result = invocation.perform(constructed);
    if (!result.failed() || invocation.refused() == 0) return result;
    if (invocation.refused() == other_operand && is_operator(function) && catch_wrong_type(cx))
        return py::not_implemented;
    return note_signature(cx, function);
}

}  // namespace

New<> invoke(Context& cx, const Function& function, const py::Args& args, HostObject* constructed) {
    if (function.overloads.size() == 1) return invoke_only_overload(cx, function, args, constructed);
    for (const bool is_strict : {true, false}) {
        for (const Overload& overload : function.overloads) {
            Invocation invocation(cx, function, overload);
            if (invocation.arrange(args).has_value() || !invocation.seems_to_fit(is_strict)) continue;
            New<> result = invocation.perform(constructed);
            if (!result.failed() || invocation.refused() == 0) return result;
            if (!catch_wrong_type(cx) && !py::catch_error<py::OverflowError>(cx)) return result;
        }
    }
    if (is_operator(function) && args.count == 2) return py::not_implemented;
    return refuse_all_overloads(cx, function, args);
}

}  // namespace skerry::detail
