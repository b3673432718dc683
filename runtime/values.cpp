#include "runtime/values.hpp"

#include <cxxabi.h>

#include <cmath>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "modules/csp/transfer.hpp"
#include "runtime/gate.hpp"
#include "runtime/host_modules.hpp"

namespace skerry {
namespace detail {
namespace {

using py::Context;
using py::New;
using py::Ref;
using py::Status;

// The VM may be its caller, so it raises and never throws.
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
    New<> operator()(const Instance& instance) const { return wrap_instance(cx, instance); }
    New<> operator()(const SharedFunction& function) const { return wrap_function(cx, function); }
    New<> operator()(const Value::Tuple& tuple) const { return py::to_tuple(cx, TRY((*this)(tuple.items))); }
    New<> operator()(const BigInt& number) const {
        const auto size = static_cast<py::Size>(number.magnitude.size());
        Ref<py::BoxedInt> made = TRY(py::allocate_int(cx, size));
        std::copy_n(number.magnitude.data(), size, made->limbs());
        return py::finish_int(cx, std::move(made), size, number.negative);
    }
    New<> operator()(const Value::List& items) const {
        Ref<py::List> list = TRY(py::make<py::List>(cx));
        for (const Value& item : items) TRY(list->append(cx, TRY(into_python(cx, item))));
        return list;
    }
    New<> operator()(const Value::Dict& entries) const {
        Ref<py::Dict> dict = TRY(py::make<py::Dict>(cx));
        for (const auto& [key, item] : entries)
            TRY(dict->set(cx, TRY(into_python(cx, key)), TRY(into_python(cx, item))));
        return dict;
    }
    New<> operator()(const Object& object) const {
        if (Access::is_empty(object)) return py::raise<py::ValueError>(cx, "{}", empty_object);
        const ObjectState& state = Access::state_of(object);
        if (state.gate.lock().get() == &Gate::of(cx)) return Gate::of(cx).kept(state.slot);
        return py::raise<py::TypeError>(cx, "this {} belongs to another interpreter",
                                        std::string_view(state.type_name));
    }

    Context& cx;
};

// Runs no Python code, so no container changes under it.
class Copier {
public:
    explicit Copier(Context& cx) : cx_(cx) {}

    Status copy(py::Value source, int levels, Value& target, int depth) {
        if (depth > deepest_value || cx_.stack_is_low())
            return py::raise<py::RecursionError>(cx_, "data for the host may be nested {} deep, and hold no cycle",
                                                 deepest_value);
        TRY(spend(sizeof(Value)));
        Value::Data& data = target.data;
        if (levels == 0) return keep(source, data);
        if (source.is_none()) return py::ok;
        if (source.is_bool()) {
            data = source == py::true_value;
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
        if (const Instance* instance = instance_in(source)) {
            data = *instance;
            return py::ok;
        }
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
        spent_ += size;
        return spent_ <= largest_value && spent_ / 8 <= cx_.heap.limit()
                   ? py::ok
                   : py::raise<py::MemoryError>(cx_, "the data is too large to copy for the host");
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
        Gate& gate = Gate::of(cx_);
        const bool is_callable = py::type_of(source).slots.call != nullptr;
        data =
            Access::make_object(std::make_shared<ObjectState>(gate.weak_from_this(), gate.keep(source), source.bits(),
                                                              py::lossless_utf8(py::type_name(source)), is_callable));
        return py::ok;
    }

    Context& cx_;
    std::size_t spent_ = 0;
};

std::string describe(const Value& value) {
    constexpr const char* names[] = {"None", "bool",  "int",  "float",   "str", "bytes", "int",
                                     "list", "tuple", "dict", "Channel", "",    "",      "function"};
    static_assert(std::size(names) == std::variant_size_v<Value::Data>);
    if (const auto* instance = value.find<Instance>()) return name_of_type(*instance->type);
    return value.find<Object>() != nullptr ? value.find<Object>()->type_name() : names[value.data.index()];
}

// Runs `Status action(Context&, py::Value object)` in the object's interpreter.
template <class Action>
void reach(const Object& object, Action action) {
    const ObjectState& state = Access::state_of(object);
    const std::shared_ptr<Gate> gate = state.gate.lock();
    if (gate == nullptr) throw Stopped("the interpreter is closed");
    gate->enter([&](Context& cx) { return action(cx, Ref<>(gate->kept(state.slot))); });
}

}  // namespace

ObjectState::~ObjectState() {
    if (const std::shared_ptr<Gate> alive = gate.lock()) alive->forget(slot);
}

const ObjectState& Access::state_of(const Object& object) {
    if (is_empty(object)) throw Error("ValueError", empty_object);
    return *object.state_;
}

New<> into_python(Context& cx, const Value& value) {
    if (const auto* number = value.find<std::int64_t>()) return py::make_int(cx, *number);
    if (cx.stack_is_low()) return py::RecursionGuard::raise_too_deep(cx, " while converting the host's data");
    return std::visit(Builder{cx}, value.data);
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
    if (levels < all_levels) Gate::of(cx).release_forgotten();
    return levels == no_result ? py::ok : Copier(cx).copy(source, levels, target, 0);
}

Status call_python(Context& cx, py::Value callable, std::span<const Value> arguments, int levels, Value& result) {
    Ref<> few[4];
    py::Vector<Ref<>> many;
    const auto count = static_cast<py::Size>(arguments.size());
    if (arguments.size() > std::size(few)) TRY(many.resize(cx, count));
    Ref<>* const converted = many.empty() ? few : many.data();
    for (py::Size index = 0; index < count; ++index) converted[index] = TRY(into_python(cx, arguments[index]));
    return from_python(cx, TRY(py::call_with(cx, callable, {converted, count})), levels, result);
}

New<> follow(Context& cx, Ref<> start, std::string_view path) {
    while (!path.empty()) {
        const std::string_view name = path.substr(0, path.find('.'));
        start = TRY(py::get_attribute(cx, start, *TRY(py::intern(cx, name))));
        path.remove_prefix(std::min(name.size() + 1, path.size()));
    }
    return start;
}

std::string name_of_type(const std::type_info& type) {
    const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                      std::free);
    return name != nullptr ? name.get() : type.name();
}

void mismatch(std::string_view what, const Value& value) {
    throw Error("TypeError", std::string("expected ").append(what).append(", not ").append(describe(value)));
}

std::uint64_t to_unusual_integer(const Value& value, int bits, bool is_signed) {
    if (const bool* truth = value.find<bool>()) return *truth ? 1 : 0;
    const auto* number = value.find<std::int64_t>();
    const BigInt* big = number != nullptr ? nullptr : &expect<BigInt>(value, "an int");
    if (big != nullptr && bits == 64 && !is_signed && !big->negative && big->magnitude.size() == 1)
        return big->magnitude[0];
    throw Error("OverflowError", (number != nullptr ? std::to_string(*number) : "the int")
                                     .append(" does not fit ")
                                     .append(is_signed ? "a signed" : "an unsigned")
                                     .append(" integer of ")
                                     .append(std::to_string(bits))
                                     .append(" bits"));
}

double to_unusual_real(const Value& value) {
    if (value.find<std::int64_t>() != nullptr || value.find<bool>() != nullptr)
        return static_cast<double>(value.as<std::int64_t>());
    const auto& big = expect<BigInt>(value, "a float");
    long double sum = 0;
    for (auto word = big.magnitude.rbegin(); word != big.magnitude.rend(); ++word) sum = std::ldexp(sum, 64) + *word;
    if (std::isinf(static_cast<double>(sum))) throw Error("OverflowError", "int too large to convert to float");
    return static_cast<double>(big.negative ? -sum : sum);
}

const std::shared_ptr<void>& instance_of(const Value& value, const std::type_info& type) {
    const auto* instance = value.find<Instance>();
    if (instance == nullptr || *instance->type != type) mismatch(name_of_type(type), value);
    if (instance->object == nullptr) throw Error("ValueError", "the skerry::Value has been moved from");
    return instance->object;
}

const Object& callable_in(const Value& value) {
    const auto* object = value.find<Object>();
    if (object == nullptr || !Access::state_of(*object).is_callable) mismatch("a callable", value);
    return *object;
}

}  // namespace detail

const Value& Value::operator[](detail::Text wanted) const {
    const std::string_view key = wanted;
    for (const auto& [name, item] : detail::expect<Dict>(*this, "a dict")) {
        if (name.find<std::string>() != nullptr && *name.find<std::string>() == key) return item;
    }
    throw Error("KeyError", std::string(key));
}

const std::string& Object::type_name() const { return detail::Access::state_of(*this).type_name; }

bool Object::operator==(const Object& other) const {
    return state_ == other.state_ ||
           (state_ != nullptr && other.state_ != nullptr && state_->identity == other.state_->identity);
}

Value Object::invoke(std::string_view name, std::span<const Value> arguments, int levels) const {
    Value result;
    detail::reach(*this, [&](py::Context& cx, py::Value self) -> py::Status {
        return detail::call_python(cx, TRY(detail::follow(cx, self, name)), arguments, levels, result);
    });
    return result;
}

Value Object::fetch(std::string_view attribute, int levels) const {
    Value result;
    detail::reach(*this, [&](py::Context& cx, py::Value self) -> py::Status {
        return detail::from_python(cx, TRY(detail::follow(cx, self, attribute)), levels, result);
    });
    return result;
}

void Object::set(detail::Text attribute, const Value& value) const {
    detail::reach(*this, [&](py::Context& cx, py::Value self) -> py::Status {
        return py::set_attribute(cx, self, *TRY(py::intern(cx, attribute)), TRY(detail::into_python(cx, value)));
    });
}

}  // namespace skerry
