// skerry::Value to and from the objects of an interpreter, and to and from messages.
#pragma once

#include "channels/channel.hpp"
#include "eval/object/core/result.hpp"
#include "skerry/module.hpp"

namespace skerry::detail {

class Gate;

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
    static const std::string& name_of(const Module& module) { return module.name_; }
    static const auto& members_of(const Module& module) { return module.members_; }
    static const std::vector<Class>& classes_of(const Module& module) { return module.classes_; }
};

py::New<> into_python(py::Context& cx, const Value& value);
// Copies this many levels of containers, and keeps what lies deeper as Objects.
py::Status from_python(py::Context& cx, py::Value source, int levels, Value& target);
// Calls it, and converts the result.
py::Status call_python(py::Context& cx, py::Value callable, std::span<const Value> arguments, int levels,
                       Value& result);
// Follows "a.b.c" through attributes. An empty path gives the start.
py::New<> follow(py::Context& cx, py::Ref<> start, std::string_view path);

// Converts the value, and sets it as an attribute of the owner.
py::Status assign(py::Context& cx, py::Value owner, std::string_view attribute, const Value& value);

// These need no interpreter, and throw Error.
channels::Message to_message(const Value& value);
Value from_message(const channels::Message& message);

// The C++ name of a type.
std::string name_of_type(const std::type_info& type);

}  // namespace skerry::detail
