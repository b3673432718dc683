// Host functions and classes, for Python to call.
#pragma once

#include <functional>

#include "skerry/convert.hpp"

namespace skerry {

// Marks a slow function, which then runs without the GIL while other tasks and threads go on.
inline constexpr struct ReleaseGil {
} release_gil;

// As a function's first parameter: a T that belongs to the calling interpreter, made on first use. Python passes
// nothing for it.
template <class T>
struct Local {
    T& operator*() const { return *state; }
    T* operator->() const { return state; }

    T* state;
};

namespace detail {

struct Function {
    struct Call {
        const Value* arguments;
        void* local;
        std::size_t converting = 0;  // counts from 1, while an argument is being converted
    };

    std::string name;
    std::vector<int> levels;  // one for each parameter
    const std::type_info* local_type = nullptr;
    std::shared_ptr<void> (*make_local)() = nullptr;
    bool releases_gil = false;
    std::function<Value(Call&)> run;
};
using SharedFunction = std::shared_ptr<const Function>;

template <class T>
concept BoundClass = requires {
    Convert<T>::is_bound_class;
};

// What holds an argument during the call. An instance of a bound class is passed itself, not a copy.
template <class Parameter, class Bare = std::remove_cvref_t<Parameter>>
using Held = std::conditional_t<std::is_same_v<Bare, std::string_view>, std::string,
                                std::conditional_t<BoundClass<Bare>, std::reference_wrapper<Bare>, Bare>>;

template <class Parameter, class Bare = std::remove_cvref_t<Parameter>>
Held<Parameter> next_argument(Function::Call& call) {
    const Value& value = call.arguments[call.converting];
    ++call.converting;
    if constexpr (BoundClass<Bare>) {
        return *static_cast<Bare*>(instance_of(value, typeid(Bare)).get());
    } else {
        return value.as<Held<Parameter>>();
    }
}

template <class Result, class... Parameters, class Target>
void bind(Function& function, Target target) {
    function.levels = {levels_of<std::remove_cvref_t<Parameters>>...};
    function.run = [target = std::move(target)](Function::Call& call) mutable -> Value {
        // The braces make the conversions run from left to right.
        std::tuple<Held<Parameters>...> held{next_argument<Parameters>(call)...};
        call.converting = 0;
        const auto run = [&](auto&... parts) -> Result {
            return target(call, static_cast<Parameters>(std::move(parts))...);
        };
        if constexpr (std::is_void_v<Result>) {
            std::apply(run, held);
            return {};
        } else if constexpr (BoundClass<Result> && !std::is_reference_v<Result>) {
            return make_owned<Result>(std::apply(run, held));
        } else {
            return std::apply(run, held);
        }
    };
}

template <class Target, class Result, class... Parameters>
void bind_as(Function& function, Target target, std::function<Result(Parameters...)>* /*signature*/) {
    auto invoke = [target = std::move(target)](Function::Call&, auto&&... arguments) mutable -> Result {
        return std::invoke(target, std::forward<decltype(arguments)>(arguments)...);
    };
    bind<Result, Parameters...>(function, std::move(invoke));
}

template <class Target, class Result, class T, class... Parameters>
void bind_as(Function& function, Target target, std::function<Result(Local<T>, Parameters...)>* /*signature*/) {
    function.local_type = &typeid(T);
    function.make_local = []() -> std::shared_ptr<void> { return make_owned<T>(); };
    auto invoke = [target = std::move(target)](Function::Call& call, auto&&... arguments) mutable -> Result {
        return target(Local<T>{static_cast<T*>(call.local)}, std::forward<decltype(arguments)>(arguments)...);
    };
    bind<Result, Parameters...>(function, std::move(invoke));
}

// The signature of a member function, with an instance of Self first.
template <class Self, class Result, class Owner, class... Parameters>
std::function<Result(Self&, Parameters...)> signature_of(Result (Owner::*)(Parameters...));
template <class Self, class Result, class Owner, class... Parameters>
std::function<Result(Self&, Parameters...)> signature_of(Result (Owner::*)(Parameters...) const);
template <class Self, class Target>
requires(!std::is_member_pointer_v<Target>) auto signature_of(Target target) -> decltype(std::function(target));

template <class Target>
bool is_null(const Target& target) {
    if constexpr (std::is_pointer_v<Target> || std::is_member_pointer_v<Target>) {
        return target == nullptr;
    } else {
        return false;
    }
}
template <class Signature>
bool is_null(const std::function<Signature>& target) {
    return !target;
}

template <class Self = void, class Target>
SharedFunction make_function(std::string name, Target target, bool releases_gil = false) {
    auto function = std::make_shared<Function>();
    function->name = std::move(name);
    function->releases_gil = releases_gil;
    const bool is_missing = is_null(target);
    using Signature = decltype(signature_of<Self>(target));
    bind_as(*function, std::move(target), static_cast<Signature*>(nullptr));
    if (is_missing) {
        function->run = [own_name = function->name](Function::Call& /*call*/) -> Value {
            throw Error("RuntimeError", "the host gave an empty function for " + own_name + "()");
        };
    }
    return function;
}

struct Class {
    std::string name;
    const std::type_info* type;
    SharedFunction constructor = {};
    std::vector<SharedFunction> methods = {};
    std::vector<std::pair<SharedFunction, SharedFunction>> fields = {};  // a getter, and a setter or null
};

}  // namespace detail

// A host function becomes a Python callable, and a Python callable a std::function. An empty one becomes None.
template <class Result, class... Parameters>
struct Convert<std::function<Result(Parameters...)>> {
    static constexpr int levels = 0;
    static Value to(const std::function<Result(Parameters...)>& function) {
        if (!function) return {};
        return {std::in_place, detail::make_function("callback", function)};
    }
    static std::function<Result(Parameters...)> from(const Value& value) {
        return [target = detail::callable_in(value)](Parameters... arguments) {
            return target.call<Result>(arguments...);
        };
    }
};

// Describes a module. Runtime::add takes a copy, and each interpreter that imports it gets an instance of its own.
// The C++ callables themselves are shared, so several interpreters may be in one at once.
class Module {
public:
    template <class T>
    class Type;

    explicit Module(std::string name) : name_(std::move(name)) {}

    template <class Target>
    Module& def(std::string name, Target target, std::optional<ReleaseGil> slow = {}) {
        detail::SharedFunction function = detail::make_function(name, std::move(target), slow.has_value());
        return constant(std::move(name), {std::in_place, std::move(function)});
    }
    Module& constant(std::string name, Value value) {
        members_.emplace_back(std::move(name), std::move(value));
        return *this;
    }
    template <class T>
    Type<T> type(std::string name) {
        classes_.push_back({std::move(name), &typeid(T)});
        return {*this, classes_.size() - 1};
    }

private:
    friend struct detail::Access;

    std::string name_;
    std::vector<std::pair<std::string, Value>> members_;
    std::vector<detail::Class> classes_;
};

template <class T>
class Module::Type {
public:
    Type(Module& module, std::size_t index) : module_(module), index_(index) {}

    template <class... Parameters>
    Type& init() {
        own().constructor = detail::make_function(own().name, [](Parameters... arguments) {
            return detail::make_owned<T>(std::forward<Parameters>(arguments)...);
        });
        return *this;
    }
    // A member function, or any callable whose first parameter is a T&.
    template <class Target>
    Type& method(std::string name, Target target, std::optional<ReleaseGil> slow = {}) {
        own().methods.push_back(detail::make_function<T>(std::move(name), std::move(target), slow.has_value()));
        return *this;
    }
    // A const member is read-only. Reading a field gives a copy.
    template <class Field, class Owner>
    Type& field(const std::string& name, Field Owner::*member) {
        if (member == nullptr) throw Error("ValueError", "the field " + name + " is a null pointer");
        auto& [getter, setter] = own().fields.emplace_back();
        getter = detail::make_function(name, [member](T& self) -> std::remove_const_t<Field> { return self.*member; });
        if constexpr (!std::is_const_v<Field>)
            setter = detail::make_function(name, [member](T& self, Field value) { self.*member = std::move(value); });
        return *this;
    }

private:
    detail::Class& own() {
        if (index_ >= module_.classes_.size()) throw Error("ValueError", "the Module has been moved from");
        return module_.classes_[index_];
    }

    Module& module_;
    std::size_t index_;
};

}  // namespace skerry
