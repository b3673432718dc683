#include "runtime/values.hpp"

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "modules/csp/transfer.hpp"
#include "runtime/binding/borrowers.hpp"
#include "runtime/binding/functions.hpp"
#include "runtime/binding/modules.hpp"
#include "runtime/gate.hpp"
#include "runtime/library_values.hpp"

namespace skerry::detail {
namespace {

using py::Context;
using py::New;
using py::Ref;
using py::Status;

// Makes the Python form of each of Value's alternatives. The VM may be its caller, so it raises and never throws.
struct Builder {
    New<> operator()(Value::None /*none*/) const { return py::none; }
    New<> operator()(bool truth) const { return py::Value::boolean(truth); }
    New<> operator()(std::int64_t number) const { return py::make_int(cx, number); }
    New<> operator()(double number) const { return py::make_float(cx, number); }
    New<> operator()(const std::string& text) const { return py::make_str(cx, text); }
    New<> operator()(const Bytes& bytes) const { return py::make_bytes(cx, bytes.data); }
    New<> operator()(const AnyChannel& channel) const {
        if (Access::is_empty(channel)) return py::raise<py::ValueError>(cx, "{}", empty_channel);
        return py::wrap_channel(cx, Access::share(channel));
    }
    New<> operator()(const Instance& instance) const { return wrap_instance(cx, instance, borrower); }
    New<> operator()(const Enumerator& member) const { return wrap_enumerator(cx, member); }
    New<> operator()(const Time& time) const { return make_time(cx, time); }
    New<> operator()(const Path& path) const { return make_path(cx, path); }
    New<> operator()(const Span& span) const {
        if (borrower != nullptr) return borrower->wrap_span(cx, span);
        return py::raise<py::TypeError>(cx,
                                        "a std::span can be lent only as an argument of a call. Give a std::vector");
    }
    New<> operator()(const Set& set) const {
        const Ref<> items = TRY((*this)(set.items));
        return py::to_set(cx, items);
    }
    New<> operator()(const SharedFunction& function) const { return wrap_function(cx, function); }
    New<> operator()(const Value::Tuple& tuple) const {
        const Ref<> items = TRY((*this)(tuple.items));
        return py::to_tuple(cx, items);
    }
    New<> operator()(const BigInt& number) const {
        const auto size = static_cast<py::Size>(number.magnitude.size());
        Ref<py::BoxedInt> made = TRY(py::allocate_int(cx, size));
        std::copy_n(number.magnitude.data(), size, made->limbs());
        return py::finish_int(cx, std::move(made), size, number.negative);
    }
    New<> operator()(const Value::List& items) const {
        Ref<py::List> list = TRY(py::make<py::List>(cx));
        for (const Value& item : items) {
            Ref<> converted = TRY(into_python(cx, item, borrower));
            TRY(list->append(cx, std::move(converted)));
        }
        return list;
    }
    New<> operator()(const Value::Dict& entries) const {
        Ref<py::Dict> dict = TRY(py::make<py::Dict>(cx));
        for (const auto& [key, item] : entries) {
            const Ref<> converted_key = TRY(into_python(cx, key, borrower));
            const Ref<> converted_item = TRY(into_python(cx, item, borrower));
            TRY(dict->set(cx, converted_key, converted_item));
        }
        return dict;
    }
    New<> operator()(const Object& object) const {
        if (Access::is_empty(object)) return py::raise<py::ValueError>(cx, "{}", empty_object);
        const ObjectState& state = Access::state_of(object);
        Gate& gate = Gate::of(cx);
        if (state.gate.lock().get() == &gate) return gate.kept(state.slot);
        return py::raise<py::TypeError>(cx, "this {} belongs to another interpreter",
                                        std::string_view(state.type_name));
    }

    Context& cx;
    Borrower* borrower;
};

// Makes the host's copy of Python data. It runs no Python code, so no container changes under it.
class Copier {
public:
    explicit Copier(Context& cx) : cx_(cx) {}

    // `levels` counts down to the point at which parts are kept as Objects, and `depth` counts up from the root.
    Status copy(py::Value source, int levels, Value& target, int depth) {
        if (depth > deepest_value || cx_.stack_is_low()) {
            return py::raise<py::RecursionError>(cx_, "data for the host may be nested {} deep, and hold no cycle",
                                                 deepest_value);
        }
        TRY(spend(sizeof(Value)));
        Value::Data& data = target.data;
        if (levels == 0) return keep(source, data);
        if (source.is_none()) return py::ok;
        if (source.is_bool()) {
            data = source == py::true_value;
            return py::ok;
        }
        if (const Enumerator* member = enumerator_in(cx_, source)) {
            data = *member;
            return py::ok;
        }
        if (py::is_int(source)) return copy_int(source, data);
        if (py::is_float(source)) {
            data = TRY(py::to_double(cx_, source));
            return py::ok;
        }
        if (const auto* text = py::cast<py::Str>(source)) {
            data = py::lossless_utf8(*text);
            return spend(text->length);
        }
        if (const auto* bytes = py::cast<py::Bytes>(source)) return copy_bytes(bytes->view(), data);
        if (const auto* bytes = py::cast<py::ByteArray>(source)) return copy_bytes(bytes->view(), data);
        if (const auto* end = py::cast<py::ChannelObject>(source)) {
            data = Access::make_channel(end->channel);
            return py::ok;
        }
        if (HostObject* wrapper = host_object_in(source)) return copy_instance(*wrapper, data);
        return copy_container(source, levels - 1, data, depth + 1);
    }

private:
    // `levels` and `depth` are those of its parts. What is no container is kept as an Object.
    Status copy_container(py::Value source, int levels, Value::Data& data, int depth) {
        if (const auto* dict = py::cast<py::Dict>(source)) {
            auto& entries = data.emplace<Value::Dict>();
            for (py::Size position = 0; const py::Dict::Entry* entry = dict->next(position);) {
                auto& [key, item] = entries.emplace_back();
                TRY(copy(entry->key, levels, key, depth));
                TRY(copy(entry->value, levels, item, depth));
            }
            return py::ok;
        }
        if (const py::AnySet* set = py::cast_any_set(source)) {
            auto& items = data.emplace<Value::List>();
            for (py::Size position = 0; const py::AnySet::Entry* entry = set->next(position);)
                TRY(copy(entry->key, levels, items.emplace_back(), depth));
            return py::ok;
        }
        if (const auto* list = py::cast<py::List>(source))
            return copy_items(list->items.values(), levels, data.emplace<Value::List>(), depth);
        if (const auto* tuple = py::cast<py::Tuple>(source))
            return copy_items(tuple->values(), levels, data.emplace<Value::Tuple>().items, depth);
        return keep(source, data);
    }
    // One that is only borrowed stays in Python, where each use checks that it is still there.
    Status copy_instance(HostObject& wrapper, Value::Data& data) {
        std::optional<Instance> shared = share_object(cx_, wrapper);
        if (!shared) return keep(wrapper, data);
        data = std::move(*shared);
        return py::ok;
    }
    Status copy_items(py::Values items, int levels, Value::List& copies, int depth) {
        for (const py::Value item : items) TRY(copy(item, levels, copies.emplace_back(), depth));
        return py::ok;
    }
    Status copy_bytes(std::string_view bytes, Value::Data& data) {
        data = Bytes{std::string(bytes)};
        return spend(bytes.size());
    }
    // A limited interpreter cannot make the host pay for more than a few times its limit.
    Status spend(std::size_t size) {
        constexpr std::size_t most_times_the_limit = 8;
        spent_ += size;
        if (spent_ <= largest_value && spent_ / most_times_the_limit <= cx_.heap.limit()) return py::ok;
        return py::raise<py::MemoryError>(cx_, "the data is too large to copy for the host");
    }
    Status copy_int(py::Value source, Value::Data& data) {
        if (std::int64_t number = 0; py::int_fits(source, number)) {
            data = number;
            return py::ok;
        }
        const auto& boxed = source.as<py::BoxedInt>();
        data = BigInt{boxed.signed_size < 0, {boxed.limbs(), boxed.limbs() + boxed.size()}};
        return spend(boxed.size() * sizeof(std::uint64_t));
    }
    Status keep(py::Value source, Value::Data& data) {
        data = keep_object(cx_, source);
        return py::ok;
    }

    Context& cx_;
    std::size_t spent_ = 0;
};

constexpr std::size_t most_arguments_on_stack = 4;

[[gnu::noinline]] Status call_in_general(Context& cx, py::Value callable, std::span<const Value> arguments, int levels,
                                         const EarlyResult* early, Value& result) {
    Loans loans(cx);
    Ref<> few[most_arguments_on_stack];
    py::Vector<Ref<>> many;
    const auto count = static_cast<py::Size>(arguments.size());
    if (arguments.size() > std::size(few)) TRY(many.resize(cx, count));
    Ref<>* const converted = many.empty() ? few : many.data();
    for (py::Size index = 0; index < count; ++index) converted[index] = TRY(into_python(cx, arguments[index], &loans));
    const Ref<> returned = TRY(py::call_with(cx, callable, {converted, count}));
    TRY(from_python(cx, returned, levels, result));
    if (early == nullptr || loans.empty()) return py::ok;
    const InHostCode in_host(cx);
    early->convert(result, early->target);
    return py::ok;
}

}  // namespace

Object keep_object(Context& cx, py::Value source) {
    Gate& gate = Gate::of(cx);
    std::string type_name = py::lossless_utf8(py::type_name(source));
    const std::size_t slot = gate.keep(source);
    return Access::make_object(std::make_shared<ObjectState>(gate.weak_from_this(), slot, source.bits(),
                                                             std::move(type_name), py::is_callable(source)));
}

New<> into_python(Context& cx, const Value& value, Borrower* borrower) {
    if (const auto* number = value.find<std::int64_t>()) return py::make_int(cx, *number);
    if (cx.stack_is_low()) return py::RecursionGuard::raise_too_deep(cx, " while converting the host's data");
    return std::visit(Builder{cx, borrower}, value.data);
}

Status from_python(Context& cx, py::Value source, int levels, Value& target) {
    if (levels > 0 && source.is_small()) {
        target.data.emplace<std::int64_t>(source.as_small());
        return py::ok;
    }
    if (levels > 0 && source.is_real()) {
        target.data.emplace<double>(source.as_real());
        return py::ok;
    }
    // A conversion that makes Objects frees the old ones, or a long call that made many would keep them all.
    if (levels < all_levels) Gate::of(cx).release_forgotten();
    if (levels == no_result) return py::ok;
    return Copier(cx).copy(source, levels, target, 0);
}

Status call_python(Context& cx, py::Value callable, std::span<const Value> arguments, int levels,
                   const EarlyResult* early, Value& result) {
    // A few numbers need no counts and no loans.
    py::Value immediates[most_arguments_on_stack];
    if (arguments.size() > std::size(immediates))
        return call_in_general(cx, callable, arguments, levels, early, result);
    for (std::size_t index = 0; index < arguments.size(); ++index) {
        immediates[index] = as_immediate(arguments[index]);
        if (immediates[index].empty()) return call_in_general(cx, callable, arguments, levels, early, result);
    }
    const Ref<> returned = TRY(py::call_with(cx, callable, {immediates, std::ssize(arguments)}));
    return from_python(cx, returned, levels, result);
}

New<> follow(Context& cx, Ref<> start, std::string_view path) {
    while (!path.empty()) {
        const std::string_view name = path.substr(0, path.find('.'));
        const Ref<py::Str> attribute = TRY(py::intern(cx, name));
        start = TRY(py::get_attribute(cx, start, *attribute));
        path.remove_prefix(std::min(name.size() + 1, path.size()));
    }
    return start;
}

Status assign(Context& cx, py::Value owner, std::string_view attribute, const Value& value) {
    const Ref<py::Str> name = TRY(py::intern(cx, attribute));
    const Ref<> converted = TRY(into_python(cx, value));
    return py::set_attribute(cx, owner, *name, converted);
}

}  // namespace skerry::detail
