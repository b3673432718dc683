// skerry::Value to and from the objects of an interpreter, and to and from messages.
#pragma once

#include <cmath>

#include "channels/channel.hpp"
#include "eval/object/core/result.hpp"
#include "runtime/gate.hpp"
#include "skerry/module.hpp"
#include "skerry/overridable.hpp"

namespace skerry::detail {

class Borrower;

// Deeper data is refused, and so is data whose copy would be larger. Shared parts are copied each time they appear.
inline constexpr int deepest_value = 200;
inline constexpr std::size_t largest_value = std::size_t{1} << 30;

inline constexpr const char* empty_object = "the skerry::Object is empty";
inline constexpr const char* empty_channel = "the skerry::Channel has been moved from";

struct ObjectState {
    ObjectState(std::weak_ptr<Gate> own_gate, std::size_t own_slot, std::uint64_t own_identity,
                std::string own_type_name, bool callable)
        : gate(std::move(own_gate)),
          slot(own_slot),
          identity(own_identity),
          type_name(std::move(own_type_name)),
          is_callable(callable) {}
    ~ObjectState();

    std::weak_ptr<Gate> gate;
    std::size_t slot;
    std::uint64_t identity;
    std::string type_name;
    bool is_callable;
};

// The private parts of the public classes.
struct Access {
    static Object make_object(std::shared_ptr<const ObjectState> state) {
        Object object;
        object.state_ = std::move(state);
        return object;
    }
    static bool is_empty(const Object& object) { return object.state_ == nullptr; }
    static bool is_empty(const AnyChannel& any) { return any.channel_ == nullptr; }
    // This, `share` and `channel_of` throw a ValueError for an empty handle.
    static const ObjectState& state_of(const Object& object);
    static AnyChannel make_channel(std::shared_ptr<void> channel) { return AnyChannel(std::move(channel)); }
    static std::shared_ptr<channels::Channel> share(const AnyChannel& any) { return {any.channel_, &channel_of(any)}; }
    static channels::Channel& channel_of(const AnyChannel& any) {
        if (is_empty(any)) throw Error("ValueError", empty_channel);
        return *static_cast<channels::Channel*>(any.channel_.get());
    }
    static const ModuleContents& contents_of(const Module& module);
    static std::shared_ptr<LinkState>& state_of(Link& link) { return link.state_; }
};

// Runs `Status action(Context&, py::Value object)` in the object's interpreter.
template <class Action>
void reach(const Object& object, Action action) {
    const ObjectState& state = Access::state_of(object);
    const std::shared_ptr<Gate> gate = state.gate.lock();
    if (gate == nullptr) throw Stopped("the interpreter is closed");
    gate->enter([&](py::Context& cx) {
        const py::Ref<> self = gate->kept(state.slot);
        return action(cx, self);
    });
}

// Empty unless Python holds the value with no object.
SKERRY_INLINE py::Value as_immediate(const Value& value) {
    if (const auto* number = value.find<std::int64_t>())
        return py::Value::fits_small(*number) ? py::Value::small(*number) : py::Value();
    if (const auto* number = value.find<double>()) return std::isnan(*number) ? py::Value() : py::Value::real(*number);
    if (const auto* truth = value.find<bool>()) return py::Value::boolean(*truth);
    return value.find<Value::None>() != nullptr ? py::none : py::Value();
}

Object keep_object(py::Context& cx, py::Value source);
// With no borrower, a reference or a span is refused.
py::New<> into_python(py::Context& cx, const Value& value, Borrower* borrower = nullptr);
// Copies this many levels of containers, and keeps what lies deeper as Objects.
py::Status from_python(py::Context& cx, py::Value source, int levels, Value& target);
// Calls it, and converts the result. References and spans among the arguments are lent until then. `early` may be null.
py::Status call_python(py::Context& cx, py::Value callable, std::span<const Value> arguments, int levels,
                       const EarlyResult* early, Value& result);
// Follows "a.b.c" through attributes. An empty path gives the start.
py::New<> follow(py::Context& cx, py::Ref<> start, std::string_view path);

// Converts the value, and sets it as an attribute of the owner.
py::Status assign(py::Context& cx, py::Value owner, std::string_view attribute, const Value& value);

// These need no interpreter, and throw Error.
channels::Message to_message(const Value& value);
Value from_message(const channels::Message& message);

// Whether a C++ integer of this size and sign can hold the number.
SKERRY_INLINE bool fits_integer(std::int64_t number, int bits, bool is_signed) {
    const std::int64_t top = number >> (bits - 1);
    return top == 0 || top == (is_signed ? -1 : 1);
}

// The C++ name of a type.
std::string name_of_type(const std::type_info& type);

}  // namespace skerry::detail
