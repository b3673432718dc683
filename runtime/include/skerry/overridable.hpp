// C++ virtual functions that a Python subclass overrides.
#pragma once

#include "skerry/function.hpp"

namespace skerry {
namespace detail {

struct LinkState;

// The way from a C++ object to the Python object that made it. A copy of the C++ object has none.
class SKERRY_API Link {
public:
    Link() = default;
    Link(const Link& /*other*/) {}
    Link& operator=(const Link& /*other*/) { return *this; }

    // Empty if Python has no such method of its own, or has just called the C++ one, as through `super()`.
    [[nodiscard]] std::optional<Object> find_override(std::string_view name) const;
    [[noreturn]] static void refuse_abstract(std::string_view name);

private:
    friend struct Access;

    std::shared_ptr<LinkState> state_;
};

}  // namespace detail

// Derive from it, override each virtual function by a call of `forward` or `forward_or`, and name your class after
// Base in Module::type. Skerry then makes one of those for each instance of a Python subclass.
template <class Base>
class Overridable : public Base {
public:
    using Base::Base;

protected:
    // For a pure virtual function. If Python has no method of this name, it throws a NotImplementedError.
    template <class Result = void, class... Arguments>
    Result forward(detail::Text name, const Arguments&... arguments) const {
        const std::optional<Object> method = skerry_link_.find_override(name);
        if (!method) detail::Link::refuse_abstract(name);
        return method->call<Result>(arguments...);
    }
    // If Python has no method of this name, it gives `inherited()`.
    template <class Inherited, class... Arguments>
    auto forward_or(Inherited inherited, detail::Text name, const Arguments&... arguments) const
        -> decltype(inherited()) {
        const std::optional<Object> method = skerry_link_.find_override(name);
        if (!method) return inherited();
        return method->call<decltype(inherited())>(arguments...);
    }

private:
    friend detail::Link& skerry_link_of(Overridable& object) { return object.skerry_link_; }

    detail::Link skerry_link_;
};

}  // namespace skerry
