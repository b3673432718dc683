// skerry::Value to and from the objects of an interpreter, and to and from messages.
#pragma once

#include "channels/channel.hpp"
#include "eval/object/result.hpp"
#include "skerry/module.hpp"

namespace skerry::detail {

class Gate;

// Deeper data is refused, and so is data whose copy would be larger. Shared parts are copied each time they appear.
inline constexpr int deepest_value = 200;
inline constexpr std::size_t largest_value = std::size_t{1} << 30;

struct ObjectState {
    ObjectState(std::weak_ptr<Gate> own_gate, std::size_t own_slot, std::uint64_t own_identity,
                std::string own_type_name)
        : gate(std::move(own_gate)), slot(own_slot), identity(own_identity), type_name(std::move(own_type_name)) {}
    ~ObjectState();

    std::weak_ptr<Gate> gate;
    std::size_t slot;
    std::uint64_t identity;
    std::string type_name;
};

// The private parts of the public classes.
struct Access {
    static Object make_object(std::shared_ptr<const ObjectState> state) {
        Object object;
        object.state_ = std::move(state);
        return object;
    }
    static const ObjectState& state_of(const Object& object);
    static AnyChannel make_channel(std::shared_ptr<void> channel) { return AnyChannel(std::move(channel)); }
    static std::shared_ptr<channels::Channel> share(const AnyChannel& any) {
        return std::static_pointer_cast<channels::Channel>(any.channel_);
    }
    static channels::Channel& channel_of(const AnyChannel& any) {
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

// These need no interpreter, and throw Error.
channels::Message to_message(const Value& value);
Value from_message(const channels::Message& message);

// The C++ name of a type.
std::string name_of_type(const std::type_info& type);

}  // namespace skerry::detail
