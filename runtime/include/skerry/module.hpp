// Host functions and classes, for Python to call.
#pragma once

#include "skerry/function.hpp"

namespace skerry {

// Makes a field give the member itself, which keeps its owner alive, and not a copy.
inline constexpr struct ByReference {
} by_reference;

namespace detail {

struct ModuleContents;

struct ClassFacts {
    const std::type_info* type;
    std::size_t size;
    bool is_polymorphic;
};

// Of the related classes in Module::type, the one that derives from T. Void if there is none.
template <class T, class... Related>
struct ForwarderAmong {
    using type = void;
};
template <class T, class First, class... Rest>
struct ForwarderAmong<T, First, Rest...>
    : std::conditional_t<std::is_base_of_v<T, First>, std::type_identity<First>, ForwarderAmong<T, Rest...>> {};

template <class T, class Forwarder, class... Parameters>
struct Constructor : Constructs {
    Value operator()(Call& call, Parameters... arguments) const {
        if constexpr (std::is_void_v<Forwarder>) {
            return shared_value(make<T>(std::forward<Parameters>(arguments)...));
        } else {
            if constexpr (std::is_constructible_v<T, Parameters...>) {
                if (!call.is_for_subclass) return shared_value(make<T>(std::forward<Parameters>(arguments)...));
            }
            const auto forwarder = make<Forwarder>(std::forward<Parameters>(arguments)...);
            call.link = &skerry_link_of(*forwarder);
            return shared_value<T>(forwarder);
        }
    }

private:
    template <class Made>
    static std::shared_ptr<Made> make(Parameters&&... arguments) {
        if constexpr (requires { new Made(std::forward<Parameters>(arguments)...); }) {
            return own(new Made(std::forward<Parameters>(arguments)...));
        } else if constexpr (std::is_aggregate_v<Made>) {
            return own(new Made{std::forward<Parameters>(arguments)...});
        } else {
            static_assert(never<Made>,
                          "This class has no constructor with the parameters given to `init`. An abstract class needs "
                          "a skerry::Overridable that inherits its constructors");
            return nullptr;
        }
    }
};

// A script could make such a field point to memory that is freed later, so it may only read it.
template <class Field>
inline constexpr bool borrows = std::is_pointer_v<Field> || std::is_same_v<Field, std::string_view>;
template <class Item, std::size_t extent>
inline constexpr bool borrows<std::span<Item, extent>> = true;

// An empty shared pointer reads as None, so a field takes that too.
template <class Field>
struct FieldSetter {
    template <class T, class Member>
    static auto of(Member member) {
        return [member](T& self, Field value) { self.*member = std::move(value); };
    }
};
template <class Pointee>
struct FieldSetter<std::shared_ptr<Pointee>> {
    template <class T, class Member>
    static auto of(Member member) {
        return [member](T& self, std::optional<std::shared_ptr<Pointee>> value) {
            self.*member = value.value_or(nullptr);
        };
    }
};

// Gives the message of the exception that is being handled, if that is a T.
template <class T>
std::optional<std::string> message_if_handling() {
    try {
        throw;
    } catch (const T& error) {
        if constexpr (requires { std::string(error.what()); }) return error.what();
        return "";
    } catch (...) {
        return std::nullopt;
    }
}

}  // namespace detail

// Describes a module. Runtime::add takes a copy, and each interpreter that imports it gets an instance of its own.
// The C++ callables themselves are shared, so several interpreters may be in one at once.
//
// A function may be followed by an `arg` for each parameter, a `doc` and `release_gil`.
class SKERRY_API Module {
public:
    template <class T, class Forwarder = void>
    class Type;
    template <class T>
    class Enumeration;

    explicit Module(std::string name, const doc& description = doc(""));
    Module(const Module& other);
    Module(Module&& other) noexcept;
    Module& operator=(Module other) noexcept;
    ~Module();

    template <class Target, class... More>
    Module& def(detail::Text name, Target target, detail::Extra first = {}, const More&... more) {
        add_function(name, detail::callees_for<void>(target), {first, more...});
        return *this;
    }
    Module& constant(std::string name, Value value);

    // `Related` are T's bound bases, and the class that derives from Overridable<T> if there is one.
    template <class T, class... Related>
    Type<T, typename detail::ForwarderAmong<T, Related...>::type> type(detail::Text name,
                                                                       const doc& description = doc("")) {
        static_assert(((std::is_convertible_v<T*, Related*> || std::is_base_of_v<T, Related>)&&...),
                      "Each further class must be a public base of the first, or derive from its skerry::Overridable");
        const detail::ClassFacts facts{&typeid(T), sizeof(T), std::is_polymorphic_v<T>};
        return {*this,
                add_class(name, facts, {std::is_base_of_v<Related, T> ? &typeid(Related) : nullptr...}, description)};
    }
    // An `enum class` becomes an enum.Enum, and a plain `enum` an enum.IntEnum.
    template <class T>
    Enumeration<T> enumeration(detail::Text name, const doc& description = doc("")) {
        using Number = std::underlying_type_t<T>;
        return {*this, add_enumeration(name, typeid(T), std::is_convertible_v<T, Number>, std::is_signed_v<Number>,
                                       description)};
    }
    // A T that a host function throws is raised as this class. That derives from the class of T's nearest bound base,
    // if it has one, and from the built-in exception `base`.
    template <class T>
    Module& exception(detail::Text name, detail::Text base = "Exception") {
        add_exception(name, typeid(T), base, detail::message_if_handling<T>);
        return *this;
    }
    // Made at first use. It lasts as long as this Module.
    Module& submodule(detail::Text name);

    // The text of its .pyi file.
    [[nodiscard]] std::string stub() const;

private:
    friend struct detail::Access;

    enum class Role : std::uint8_t { constructor, method, static_method, rebuilder };

    detail::ModuleContents& contents();
    void add_function(std::string_view name, detail::Callees callees, detail::Extras extras);
    std::size_t add_class(std::string_view name, const detail::ClassFacts& facts,
                          std::initializer_list<const std::type_info*> bases, const doc& description);
    void add_member(std::size_t owner, Role role, std::string_view name, detail::Callees callees,
                    detail::Extras extras);
    void add_property(std::size_t owner, std::string_view name, detail::Callees getter, detail::Callees setter,
                      detail::Extras extras, bool is_part = false);
    std::size_t add_enumeration(std::string_view name, const std::type_info& type, bool is_integer, bool is_signed,
                                const doc& description);
    void add_enumerator(std::size_t owner, std::string_view name, std::int64_t number);
    void add_exception(std::string_view name, const std::type_info& type, std::string_view base,
                       std::optional<std::string> (*message_if_handling)());

    std::unique_ptr<detail::ModuleContents> contents_;  // null once it has been moved from
};

// A method, getter or setter is a member function, or any callable whose first parameter takes a T.
template <class T, class Forwarder>
class Module::Type {
public:
    Type(Module& module, std::size_t index) : module_(module), index_(index) {}

    // Each call adds an overload.
    template <class... Parameters, class... More>
    Type& init(const More&... more) {
        using Constructor = detail::Constructor<T, Forwarder, Parameters...>;
        Constructor constructor;
        const detail::Callee callee{detail::Signature<Value, Parameters...>::template shape<Constructor>(),
                                    &constructor, false};
        module_.add_member(index_, Role::constructor, {}, {&callee, 1}, {more...});
        return *this;
    }
    template <class Target, class... More>
    Type& method(detail::Text name, Target target, detail::Extra first = {}, const More&... more) {
        module_.add_member(index_, Role::method, name, detail::callees_for<T>(target), {first, more...});
        return *this;
    }
    template <class Target, class... More>
    Type& static_method(detail::Text name, Target target, const More&... more) {
        module_.add_member(index_, Role::static_method, name, detail::callees_for<void>(target), {more...});
        return *this;
    }

    template <class Getter>
    Type& property(detail::Text name, Getter getter, detail::Extra description = {}) {
        module_.add_property(index_, name, detail::callees_for<T>(getter), {}, {description});
        return *this;
    }
    template <class Getter, class Setter>
    requires(!std::is_convertible_v<Setter, detail::Extra>) Type& property(detail::Text name, Getter getter,
                                                                           Setter setter,
                                                                           detail::Extra description = {}) {
        module_.add_property(index_, name, detail::callees_for<T>(getter), detail::callees_for<T>(setter),
                             {description});
        return *this;
    }

    // Reading it gives a copy. A member that is const, or a pointer or view, is read-only.
    template <class Field, class Owner>
    Type& field(detail::Text name, Field Owner::*member, detail::Extra description = {}) {
        using Read = std::conditional_t<detail::BoundClass<Field>, std::remove_const_t<Field>, const Field&>;
        return add_field(
            name, member, [member](const T& self) -> Read { return self.*member; }, description, false);
    }
    template <class Field, class Owner>
    Type& field(detail::Text name, Field Owner::*member, ByReference /*tag*/, detail::Extra description = {}) {
        static_assert(detail::BoundClass<Field>,
                      "Only a field of a bound class can be given by_reference. Bind its class, or let it be copied");
        // The library makes the part read-only if its owner is.
        const auto getter = [member](const T& self) -> Field& { return const_cast<T&>(self).*member; };
        return add_field(name, member, getter, description, true);
    }

    // Lets instances be copied, pickled and sent to other interpreters. The method gives a tuple of the arguments
    // with which the class makes an equal object.
    template <class Target>
    Type& rebuilt_from(Target arguments_of) {
        module_.add_member(index_, Role::rebuilder, "__reduce__", detail::callees_for<T>(arguments_of), {});
        return *this;
    }

private:
    template <class Field, class Owner, class Getter>
    Type& add_field(std::string_view name, Field Owner::*member, Getter getter, detail::Extra description,
                    bool is_part) {
        if (member == nullptr) throw Error("ValueError", "the field " + std::string(name) + " is a null pointer");
        const auto get = detail::callees_for<T>(getter);
        constexpr bool is_writable = std::is_move_assignable_v<Field> && std::is_copy_constructible_v<Field> &&
                                     !detail::borrows<Field> && !detail::gives_ownership<Field>;
        if constexpr (is_writable) {
            auto setter = detail::FieldSetter<Field>::template of<T>(member);
            module_.add_property(index_, name, get, detail::callees_for<T>(setter), {description}, is_part);
        } else {
            module_.add_property(index_, name, get, {}, {description}, is_part);
        }
        return *this;
    }

    Module& module_;
    std::size_t index_;
};

template <class T>
class Module::Enumeration {
public:
    Enumeration(Module& module, std::size_t index) : module_(module), index_(index) {}

    Enumeration& value(detail::Text name, T member) {
        module_.add_enumerator(index_, name, static_cast<std::int64_t>(member));
        return *this;
    }

private:
    Module& module_;
    std::size_t index_;
};

}  // namespace skerry
