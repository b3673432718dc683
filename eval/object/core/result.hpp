// Python errors are return values. A Result holds a value, or says that an exception was raised; the exception itself
// waits in the Context. TRY unwraps a Result or passes the failure on:
//
//     New<Str> describe(Context& cx, Value value) {
//         if (!TRY(is_true(cx, value))) return raise<ValueError>(cx, "{} is false", Repr{value});
//         return to_repr(cx, value);
//     }
#pragma once

#include "eval/object/core/value.hpp"

namespace skerry::py {

// Converts to any failed Result. Return it only while an exception is pending.
struct [[nodiscard]] Raised {};

template <class T>
class [[nodiscard]] Result {
public:
    SKERRY_INLINE Result(Raised /*raised*/) : failed_(true) {}
    SKERRY_INLINE Result(T value) : value_(static_cast<T&&>(value)) {}

    [[nodiscard]] SKERRY_INLINE bool failed() const { return failed_; }
    SKERRY_INLINE T take() { return static_cast<T&&>(value_); }

private:
    T value_{};
    bool failed_ = false;
};

template <>
class [[nodiscard]] Result<void> {
public:
    constexpr Result() = default;
    SKERRY_INLINE Result(Raised /*raised*/) : failed_(true) {}

    [[nodiscard]] SKERRY_INLINE bool failed() const { return failed_; }
    SKERRY_INLINE void take() const {}

private:
    bool failed_ = false;
};

// One word. An empty Ref is a success, which functions use for "not found" and "no more".
template <class T>
class [[nodiscard]] Result<Ref<T>> {
public:
    SKERRY_INLINE Result(Raised /*raised*/) : value_(Ref<>::adopt(Value::from_bits(Value::raised_bits))) {}
    template <class Source>
    requires std::is_convertible_v<Source, Ref<T>> SKERRY_INLINE Result(Source&& source)
        : value_(Ref<T>(static_cast<Source&&>(source))) {}
    template <class Other>
    requires(!std::is_same_v<T, Other> && std::is_convertible_v<Other*, T*>) SKERRY_INLINE
        Result(Result<Ref<Other>>&& other)
        : value_(other.take()) {}

    [[nodiscard]] SKERRY_INLINE bool failed() const { return value_.bits() == Value::raised_bits; }
    SKERRY_INLINE Ref<T> take() {
        if constexpr (std::is_void_v<T>) {
            return Ref<>::adopt(value_.leak());
        } else {
            return Ref<T>::from(Ref<>::adopt(value_.leak()));
        }
    }

private:
    Ref<> value_;
};

// A new reference, or a failure.
template <class T = void>
using New = Result<Ref<T>>;

using Status = Result<void>;
inline constexpr Status ok;

}  // namespace skerry::py

#define TRY(...)                                                                \
    ({                                                                          \
        auto&& tried = (__VA_ARGS__);                                           \
        if (__builtin_expect(tried.failed(), 0)) return ::skerry::py::Raised{}; \
        tried.take();                                                           \
    })
